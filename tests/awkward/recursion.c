/* Recurses 5,000 frames deep and does its work at the bottom, four times over.
   Answer: the time is in main > start > descend > burn; descend is entered 20000 times; start leaks 400 bytes. */
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

void *volatile kept;

__attribute__((noipa)) unsigned long descend(int depth, unsigned long x)
{
    if (depth == 1)
        kept = malloc(100);
    unsigned long r = depth == 1 ? burn(x, 50000000) : descend(depth - 1, x + depth);
    return r ^ r >> 7 ^ depth;
}

__attribute__((noipa)) unsigned long start(unsigned long x)
{
    return descend(5000, x) ^ x;
}

int main(void)
{
    unsigned long x = 1;
    for (int i = 0; i < 4; i++)
        x = start(x);
    printf("%016lx\n", x);
    return 0;
}
