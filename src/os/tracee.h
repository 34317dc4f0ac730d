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
    uint64_t stray_detour; /* optional; it is left in place */
    /* Optional. Told of each system call that a called function has made. */
    void (*on_syscall)(void *context, long number, long result);
    void *context;
};

/* What to do now and then while a thread is slow to stop. One in vfork waits for a child, which may wait for us. */
struct pastime {
    void (*run)(void *context);
    void *context;
};

/* Call tracee_release whatever this returns. `pastime` may be NULL. */
long tracee_stop(struct tracee *tracee, pid_t pid, pid_t tid, const struct pastime *pastime);
void tracee_release(struct tracee *tracee);
/* The two halves of tracee_stop, for stopping many threads at once. After EAGAIN the thread is stopped all the same,
 * and can be moved, but not sent on an errand. */
long tracee_interrupt(struct tracee *tracee, pid_t pid, pid_t tid);
long tracee_await(struct tracee *tracee, const struct pastime *pastime);
long tracee_open_memory(struct tracee *tracee);
/* Runs a stopped thread up to the first instruction of the program that it is about to exec. Unless it `may_try_again`,
 * an exec that fails gives ECANCELED. */
long tracee_pass_exec(struct tracee *tracee, bool may_try_again);
/* Puts the thread back as it was before its errands, still stopped. */
void tracee_come_home(struct tracee *tracee);
/* Has a thread that is at home go on that far from where it would have. */
void tracee_move(struct tracee *tracee, int64_t distance);

bool tracee_read(const struct tracee *tracee, uint64_t address, void *data, size_t size);
/* It also writes to code. */
bool tracee_write(const struct tracee *tracee, uint64_t address, const void *data, size_t size);

/* The code of a detour whose tracer was killed, or 0. Some thread may not have come to its end yet. */
uint64_t tracee_find_stray_detour(const struct tracee *tracee);

/* These run in the thread, with all signals blocked. */
long tracee_syscall(struct tracee *tracee, long number, struct syscall_arguments arguments);
/* With a `stack_top` of 0, the function runs on the thread's own stack. */
long tracee_call(struct tracee *tracee, uint64_t function, uint64_t stack_top, long first, long second);
