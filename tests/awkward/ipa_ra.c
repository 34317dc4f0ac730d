/* With gcc -fipa-ra, rounds keeps live values in caller-saved registers across its calls to scramble.
   Answer: the checksum does not change; scramble is entered 20000 times. */
#include <stdio.h>

#include "burn.h"

static __attribute__((noinline, noclone)) unsigned long scramble(unsigned long x)
{
    return x * 1000003 + 12345;
}

__attribute__((noipa)) unsigned long rounds(unsigned long a, int n)
{
    // NOLINTNEXTLINE(readability-isolate-declaration): enough values to fill the registers.
    unsigned long b = a + 1, c = a * 3, d = a * 5, e = a * 7, f = a * 9, g = ~a, h = a >> 3, k = a << 5;
    while (n--) {
        a = scramble(a ^ k);
        b += a, c ^= b, d += c, e ^= d, f += e, g ^= f, h += g, k ^= h;
    }
    return a ^ b ^ c ^ d ^ e ^ f ^ g ^ h ^ k;
}

int main(void)
{
    unsigned long x = 1;
    for (int i = 0; i < 200; i++)
        x = rounds(burn(x, 1000000), 100);
    printf("%016lx\n", x);
    return 0;
}
