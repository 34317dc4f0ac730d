/* A state machine whose two states jump to each other by tail calls, 2,000 hops per run.
   Answer: run is entered 20 times, ping 20020 times and pong 20000 times. */
#include <stdio.h>

#include "burn.h"

unsigned long pong(unsigned long x, int hops);

__attribute__((noipa)) unsigned long ping(unsigned long x, int hops)
{
    if (hops == 0)
        return x;
    return pong(burn(x, 10000), hops - 1);
}

__attribute__((noipa)) unsigned long pong(unsigned long x, int hops)
{
    return ping(x ^ x >> 11, hops - 1);
}

__attribute__((noipa)) unsigned long run(unsigned long x)
{
    return ping(x, 2000);
}

int main(void)
{
    unsigned long x = 1;
    for (int i = 0; i < 20; i++)
        x = run(x);
    printf("%016lx\n", x);
    return 0;
}
