/* Leaks through each C allocator entry, and from a constructor, amid much short-lived allocation.
   Answer: each function leaks the bytes noted beside it, and all alignments are honoured. */
#define _GNU_SOURCE
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "burn.h"

#define CASE __attribute__((noipa)) void
static int faults;

__attribute__((noipa)) void keep(void *p, unsigned long align)
{
    faults += !p || (unsigned long)p % align;
}

__attribute__((constructor)) CASE before_main(void)
{
    keep(malloc(1111), 16);
} /* 1111 */
CASE via_calloc(void)
{
    keep(calloc(7, 331), 16);
} /* 2317 */
CASE via_aligned_alloc(void)
{
    keep(aligned_alloc(256, 768), 256);
} /* 768 */
CASE via_memalign(void)
{
    keep(memalign(128, 555), 128);
} /* 555 */
CASE via_valloc(void)
{
    keep(valloc(5000), 4096);
} /* 5000 */
CASE via_strdup(void)
{
    keep(strdup("twenty-one characters"), 1);
} /* 22 */
CASE via_reallocarray(void)
{
    keep(reallocarray(malloc(8), 9, 101), 16);
} /* 909 */

CASE via_posix_memalign(void) /* 3003 */
{
    void *p = NULL;
    faults += posix_memalign(&p, 64, 3003);
    keep(p, 64);
}

CASE via_realloc(void) /* 300000 */
{
    void *p = NULL;
    for (int size = 3; size <= 300000; size *= 10)
        p = realloc(p, size); // NOLINT(bugprone-suspicious-realloc-usage): it is to leak.
    keep(p, 16);
}

CASE balanced(int size)
{
    free(realloc(calloc(1, size), size * 3));
    faults += size < 1;
} /* 0 */

int main(void)
{
    unsigned long x = 1;
    via_calloc(), via_aligned_alloc(), via_memalign(), via_valloc();
    via_strdup(), via_reallocarray(), via_posix_memalign(), via_realloc();
    for (int i = 0; i < 20000; i++) {
        x = burn(x, 10000);
        balanced(1 + (int)(x % 2000));
    }
    printf("%016lx, faults %d\n", x, faults);
    return 0;
}
