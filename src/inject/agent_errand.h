/* Chooses and stops the thread that is to run an errand for the recorder, and says why that cannot be done. */
#pragma once

#include "os/tracee.h"
#include "util/error.h"

struct errand {
    struct tracee tracee;
    int lock;         /* keeps other recorders out of the process */
    bool cannot_call; /* see errand_begin_anyhow */
};

/* It looks at the `preferred` threads first. Call errand_end whatever this returns. Fails as tracee_stop does. */
long errand_begin(struct errand *errand, pid_t pid, const pid_t *preferred, size_t count,
                  const struct pastime *pastime);
/* For when all threads are going to be stopped in any case: takes any thread, if none is fit. In a job that is stopped,
 * the thread `cannot_call`. */
long errand_begin_anyhow(struct errand *errand, pid_t pid, const struct pastime *pastime);
void errand_end(struct errand *errand);

/* What stands in the way, as far as that can be told without touching the process. */
MUST_USE struct error *errand_check(pid_t pid);
/* ENOTSUP if the thread has a seccomp filter that might kill it for what an errand does. */
long errand_check_filter(pid_t tid);
/* The error for a negative errno value. */
MAKES_ERROR struct error *errand_explain(pid_t pid, long result);
