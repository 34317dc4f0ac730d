/* The system calls that the agent makes in more than one place, with the kernel's own types. */
#pragma once

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>

#include "arch/syscall.h"
#include "base/clock.h"

typedef uint64_t signal_set;
typedef void signal_handler(int signal, siginfo_t *info, void *context);

struct kernel_action {
    union {
        signal_handler *handler;
        void (*plain_handler)(int signal);
    };
    unsigned long flags;
    void (*restorer)(void);
    signal_set mask;
};

#define KERNEL_SA_RESTORER 0x04000000UL
/* The restorer of the agent's handlers. */
__attribute__((visibility("hidden"))) void agent_signal_return(void);

static inline signal_set signal_bit(int signal)
{
    return UINT64_C(1) << (signal - 1);
}

/* Either may be NULL. */
static inline bool kernel_sigaction(int signal, const struct kernel_action *action, struct kernel_action *old)
{
    return SYSCALL(rt_sigaction, signal, (long)action, (long)old, sizeof(signal_set)) == 0;
}

/* Returns the mask as it was. */
static inline signal_set kernel_sigmask(int how, signal_set set)
{
    signal_set old = 0;
    SYSCALL(rt_sigprocmask, how, (long)&set, (long)&old, sizeof set);
    return old;
}

/* Zeroed private memory, or NULL. */
static inline void *kernel_allocate(size_t size)
{
    long address =
        SYSCALL(mmap, 0, (long)size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    return syscall_failed(address) ? NULL : (void *)address;
}

static inline void kernel_unmap(void *memory, size_t size)
{
    if (memory)
        SYSCALL(munmap, (long)memory, (long)size);
}

/* Memory that the child of a fork finds zeroed, or NULL. */
static inline void *kernel_allocate_unshared(size_t size)
{
    void *memory = kernel_allocate(size);
    if (memory && SYSCALL(madvise, (long)memory, (long)size, MADV_WIPEONFORK) != 0) {
        kernel_unmap(memory, size);
        return NULL;
    }
    /* A huge page would be cleared in full for the few bytes that are used. */
    SYSCALL(madvise, (long)memory, (long)size, MADV_NOHUGEPAGE);
    return memory;
}

/* Of the word that holds `address`. The kernel reads the set before it finds fault with the first argument, unless the
 * set is NULL. */
static inline bool kernel_can_read(uint64_t address)
{
    address &= -sizeof(signal_set);
    return address && SYSCALL(rt_sigprocmask, -1, (long)address, 0, sizeof(signal_set)) == -EINVAL;
}

static inline uint64_t kernel_clock(clockid_t clock)
{
    struct timespec value = {0};
    SYSCALL(clock_gettime, clock, (long)&value);
    return (uint64_t)value.tv_sec * SECOND + (uint64_t)value.tv_nsec;
}

/* Sleeps while the word holds `value`, for less than a second. */
static inline long kernel_wait(_Atomic uint32_t *word, uint32_t value, uint64_t duration)
{
    return SYSCALL(futex, (long)word, FUTEX_WAIT, value, (long)&(struct timespec){.tv_nsec = (long)duration});
}

static inline void kernel_nap(void)
{
    _Atomic uint32_t nobody = 0;
    kernel_wait(&nobody, 0, 200 * MICROSECOND);
}

static inline pid_t kernel_pid(void)
{
    return (pid_t)SYSCALL(getpid, 0);
}

static inline pid_t kernel_tid(void)
{
    return (pid_t)SYSCALL(gettid, 0);
}
