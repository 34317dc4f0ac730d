/* The time is in main > dl_iterate_phdr > visit > spin, with the loader's lock held and every signal blocked.
 * It fails if a signal was sent to it meanwhile. */
#define _GNU_SOURCE
#include <link.h>
#include <signal.h>

#include "spin.h"

KEEP static int visit(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size, (void)unused;
    spin(300);
    return 1;
}

int main(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    dl_iterate_phdr(visit, NULL);
    return sigtimedwait(&all, NULL, &(struct timespec){0}) > 0;
}
