/* Linked by lld, whose code segment has different file and memory offsets; the hot loop is inlined.
   Answer: the time is in main > digest > stir (inlined); digest is entered 200 times. */
#include <stdio.h>

static inline __attribute__((always_inline)) unsigned long stir(unsigned long x, long n)
{
    while (n--)
        x = (x ^ x >> 29) * 0x9e3779b97f4a7c15UL + 1;
    return x;
}

__attribute__((noinline)) unsigned long digest(unsigned long x)
{
    return stir(x, 1000000 + (long)(x & 1)) ^ x;
}

int main(int argc, char **argv)
{
    (void)argv;
    unsigned long x = argc;
    for (int i = 0; i < 200; i++)
        x = digest(x);
    printf("%016lx\n", x);
    return 0;
}
