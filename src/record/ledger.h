/* Charges every nanosecond that a thread spends on a CPU to a sample, to [kernel] or to [unsampled].
 *
 * A tick of the sampling timer stands for the thread's time since its previous tick. Times on the CPU come from
 * context switches, which count what a hypervisor steals and miss the switches themselves, so they are settled against
 * each process's own CPU clock every so often, and against wait4's figures at the end. */
#pragma once

#include "record/tasks.h"

/* A process that has ended. What it took to tear down is only known in sum, once the command has been reaped. */
struct departure {
    uint32_t thread;
    uint32_t process;
    uint64_t time;
    uint64_t weight;
};

struct ledger {
    struct tasks *tasks;
    uint64_t clock_tick;
    uint64_t running; /* all time on a CPU so far, uncorrected */
    uint64_t charged;
    bool lost_lately; /* since the last settlement */
    bool lost_ever;
    uint32_t kernel_stack;
    uint32_t unsampled_stack;

    VEC(struct departure) departures;
    struct departure command; /* its weight is all that the command itself was charged */
};

void ledger_init(struct ledger *ledger, struct tasks *tasks);
void ledger_deinit(struct ledger *ledger);

static inline void ledger_add_running(struct ledger *ledger, struct thread *thread, uint64_t duration)
{
    ledger->running += duration;
    thread->account.total += duration;
    thread->account.debt += duration;
    thread->account.recent += duration;
    thread->process->account.total += duration;
    thread->process->account.is_active = true;
}

void ledger_charge_sample(struct ledger *ledger, struct thread *thread, uint64_t time, uint64_t period, uint32_t stack);
/* A tick at `time` gave no sample. The thread has run for `since` after it, which stays in its debt. */
void ledger_charge_kernel(struct ledger *ledger, struct thread *thread, uint64_t time, uint64_t since);
/* Charges the thread's debt to a stack that no sample vouches for. */
void ledger_charge_estimate(struct ledger *ledger, struct thread *thread, uint64_t time, uint32_t stack);
/* Charges the thread's debt to [unsampled]. */
void ledger_write_off(struct ledger *ledger, struct thread *thread, uint64_t time);
void ledger_note_loss(struct ledger *ledger);
/* Leaves nothing of the thread's time uncharged. */
void ledger_clear_thread(struct ledger *ledger, struct thread *thread, uint64_t time);
/* Call it before the thread is ended, or is left running at the end of the recording. */
void ledger_close_thread(struct ledger *ledger, struct thread *thread, uint64_t time);

/* What the processes have used so far is not to be charged. */
void ledger_reset_clocks(struct ledger *ledger);
/* Read the clocks (of the processes that were seen to run, or of all), then take the time, bring all threads up to that
 * time, and settle. */
void ledger_read_clocks(struct ledger *ledger, bool of_all);
void ledger_settle(struct ledger *ledger, uint64_t time);

/* Charges what the kernel's accounts of the finished command hold beyond ours. `own` is the command's CPU time, and
 * `total` adds that of the descendants that were waited for. */
void ledger_reconcile(struct ledger *ledger, uint64_t own, uint64_t total, uint64_t time);
