/* What only the shared library has: its constructor, and what it would otherwise need from libc. */
#include <string.h>

#include "agent/entry.h"
#include "agent/symbols.h"

/* glibc passes a constructor the arguments of main. */
__attribute__((constructor)) static void start(int count, char **arguments, char **environment)
{
    (void)count;
    (void)arguments;
    agent_start(environment);
}

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-*): the names are not ours. */

/* AddressSanitizer's shared library refuses to run unless it is the first to be loaded. */
HOOK const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
    arch_copy_bytes(to, from, size);
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    arch_fill_bytes(to, (uint8_t)byte, size);
    return to;
}

/* NOLINTEND(bugprone-reserved-identifier, readability-*) */
