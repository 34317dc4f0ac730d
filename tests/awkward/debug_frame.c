/* Built without frame pointers or .eh_frame entries: only .debug_frame describes these functions.
   Answer: the time is in main > outer > middle > burn. */
#include <stdio.h>

#include "burn.h"

__attribute__((noipa)) unsigned long middle(unsigned long x)
{
    volatile unsigned long history[24];
    for (int i = 0; i < 24; i++)
        history[i] = x = burn(x, 80000);
    return history[x % 24];
}

__attribute__((noipa)) unsigned long outer(unsigned long x)
{
    for (int i = 0; i < 100; i++)
        x ^= middle(x + i);
    return x;
}

int main(void)
{
    printf("%016lx\n", outer(1));
    return 0;
}
