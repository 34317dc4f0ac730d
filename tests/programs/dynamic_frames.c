/* The time is in main > realigned > variable > spin. The middle frames have sizes that only the run decides. */
#include <alloca.h>

#include "spin.h"

KEEP static void variable(size_t size)
{
    char *block = alloca(size);
    __asm__ volatile("" : : "r"(block) : "memory");
    spin(30);
}

KEEP static void realigned(size_t size)
{
    _Alignas(256) char aligned[256];
    char *block = alloca(size);
    __asm__ volatile("" : : "r"(aligned), "r"(block) : "memory");
    variable(size);
}

int main(void)
{
    for (size_t size = 100; size <= 51200; size *= 2)
        realigned(size);
    return 0;
}
