/* Plugin for origin.c: plugin_run spends its time in burn and leaks 777 bytes. */
#include <stdlib.h>

#include "burn.h"

static void *volatile kept;

unsigned long plugin_run(unsigned long x)
{
    kept = malloc(777);
    return burn(x, 200000000) ^ x;
}
