/* What only the shared library has: its constructor, and what it would otherwise need from libc. */
#include <string.h>

#include "agent/entry.h"
#include "arch/host.h"

/* glibc passes a constructor the arguments of main. */
__attribute__((constructor)) static void start(int count, char **arguments, char **environment)
{
    (void)count;
    (void)arguments;
    agent_start(environment);
}

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-*): the names are not ours. */

void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
    arch_copy_bytes(to, from, size);
    return to;
}

void *memmove(void *to, const void *from, size_t size)
{
    if ((uintptr_t)to - (uintptr_t)from >= size)
        return memcpy(to, from, size);
    while (size--)
        ((volatile uint8_t *)to)[size] = ((const uint8_t *)from)[size];
    return to;
}

int memcmp(const void *left, const void *right, size_t size)
{
    const volatile uint8_t *a = left;
    const uint8_t *b = right;
    for (size_t i = 0; i < size; i++)
        if (a[i] != b[i])
            return a[i] - b[i];
    return 0;
}

void *memset(void *to, int byte, size_t size)
{
    arch_fill_bytes(to, (uint8_t)byte, size);
    return to;
}

/* NOLINTEND(bugprone-reserved-identifier, readability-*) */
