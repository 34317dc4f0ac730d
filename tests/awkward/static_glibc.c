/* Statically linked against glibc; works inside a qsort comparator, below library frames.
   Answer: the time is in main > sort_pair > compare > burn; sort_pair is entered 1000 times. */
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

__attribute__((noipa)) int compare(const void *a, const void *b)
{
    unsigned long x = burn(*(const unsigned long *)a, 100000);
    unsigned long y = burn(*(const unsigned long *)b, 100000);
    return (x > y) - (x < y);
}

__attribute__((noipa)) unsigned long sort_pair(unsigned long a, unsigned long b)
{
    unsigned long pair[2] = {a, b};
    qsort(pair, 2, sizeof *pair, compare);
    return pair[0] * 3 + pair[1];
}

int main(void)
{
    unsigned long x = 1;
    for (int i = 0; i < 1000; i++)
        x = sort_pair(x, i);
    printf("%016lx\n", x);
    return 0;
}
