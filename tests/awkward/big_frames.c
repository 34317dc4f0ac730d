/* Three nested frames hold 96 KB of locals each, so main sits about 290 KB above the hot loop.
   Answer: the time is in main > load > decode > filter > burn; load leaks 4096 bytes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "burn.h"

enum { SIZE = 96 * 1024 };
void *volatile kept;

__attribute__((noipa)) unsigned long filter(const char *in)
{
    char row[SIZE];
    memcpy(row, in, SIZE);
    kept = malloc(4096);
    unsigned long x = burn(row[5], 200000000);
    return x + row[x % SIZE];
}

__attribute__((noipa)) unsigned long decode(const char *in)
{
    char plain[SIZE];
    for (int i = 0; i < SIZE; i++)
        plain[i] = (char)(in[i] ^ i);
    return filter(plain) ^ plain[9];
}

__attribute__((noipa)) unsigned long load(int fill)
{
    char raw[SIZE];
    memset(raw, fill, SIZE);
    return decode(raw) ^ raw[1];
}

int main(void)
{
    printf("%016lx\n", load(42));
    return 0;
}
