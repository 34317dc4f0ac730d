/* Finishes its work, prints the result, then writes through a null pointer (status 139).
   Answer: the time is in main > step > burn; step is entered 1000 times and leaks 1000 * 40 bytes. */
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

void *volatile kept;
unsigned long *volatile missing;

__attribute__((noipa)) unsigned long step(unsigned long x)
{
    kept = malloc(40);
    return burn(x, 200000) ^ x;
}

int main(void)
{
    unsigned long x = 1;
    for (int i = 0; i < 1000; i++)
        x = step(x);
    printf("%016lx\n", x);
    fflush(stdout);
    *missing = x;
    return 0;
}
