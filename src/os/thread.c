#include "os/thread.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "util/memory.h"

/* Linux 6.12 and later take a `slice` as a hint; 0 asks for the default. Any other policy that the user chose stays. */
static void set_scheduling(uint32_t policy, uint64_t slice)
{
    /* The first published size of the kernel's struct sched_attr. */
    struct {
        uint32_t size;
        uint32_t policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime;
        uint64_t deadline_and_period[2];
    } attributes = {sizeof attributes, policy, .nice = getpriority(PRIO_PROCESS, 0), .runtime = slice};
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attributes, 0);
}

struct start {
    void *(*run)(void *);
    void *argument;
};

static void *run_in_background(void *argument)
{
    struct start start = *(struct start *)argument;
    free(argument);
    set_scheduling(SCHED_BATCH, 0);
    return start.run(start.argument);
}

bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    struct start *start = xmemdup(&(struct start){run, argument}, sizeof *start);
    bool started = pthread_create(thread, NULL, run_in_background, start) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!started)
        free(start);
    return started;
}

void thread_ask_for_quick_wakeups(void)
{
    set_scheduling(SCHED_OTHER, 100 * MICROSECOND);
    prctl(PR_SET_TIMERSLACK, 10 * MICROSECOND);
}
