/* Borrows a thread of another process for a moment, through ptrace. The other threads run on.
 *
 * The thread goes back to exactly what it was doing, also if the caller is killed meanwhile. Functions that return a
 * long fail with a negative errno value: ESRCH if the thread has gone, EAGAIN if it is a bad moment. */
#pragma once

#include <sys/types.h>

#include "arch/detour.h"

struct tracee {
    pid_t pid;
    pid_t tid;
    int memory; /* the descriptor of /proc/PID/mem */
    bool is_stopped;
    int held_signal; /* that it was about to take */
    uint64_t signal_mask;
    struct detour detour;
    bool is_on_detour;
    /* Optional. Told of each system call that a called function has made. */
    void (*on_syscall)(void *context, long number, long result);
    void *context;
};

/* Call tracee_release whatever this returns. */
long tracee_stop(struct tracee *tracee, pid_t pid, pid_t tid);
void tracee_release(struct tracee *tracee);

bool tracee_read(const struct tracee *tracee, uint64_t address, void *data, size_t size);
/* It also writes to code. */
bool tracee_write(const struct tracee *tracee, uint64_t address, const void *data, size_t size);

/* These run in the thread, with all signals blocked. */
long tracee_syscall(struct tracee *tracee, long number, struct syscall_arguments arguments);
/* With a `stack_top` of 0, the function runs on the thread's own stack. */
long tracee_call(struct tracee *tracee, uint64_t function, uint64_t stack_top, long first, long second);
