/* The work of the awkward programs: n dependent steps, about a nanosecond each, in a frame of their own. */
#pragma once

// NOLINTNEXTLINE(misc-definitions-in-headers): each program is one file, and burn is to be a global symbol.
__attribute__((noipa)) unsigned long burn(unsigned long x, long n)
{
    while (n--)
        x = (x ^ x >> 29) * 0x9e3779b97f4a7c15UL + 1;
    return x;
}
