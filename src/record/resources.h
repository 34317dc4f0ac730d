/* Samples what each process uses (CPU time, memory, faults, switches, I/O) from /proc, into the experiment.
 *
 * A process that has not run costs one clock reading, and a thread that has not run next to nothing. Times count from
 * the start of the recording. */
#pragma once

#include "experiment/rows.h"

struct tasks;
struct process;

/* /proc has context switches only by thread, which is costly with many, and forgets those of threads that end. */
enum switch_source {
    SWITCHES_FROM_PROC,
    SWITCHES_FROM_ENGINE, /* by resources_count_switch */
    SWITCHES_UNKNOWN,     /* that engine is paused */
};

enum { THREAD_COUNTER_COUNT = 6 };

/* The last readings of a thread and of a process. Both start zeroed, and hold nothing to release. */
struct thread_resources {
    uint64_t counters[THREAD_COUNTER_COUNT];
    uint64_t run_time; /* by the ledger */
    bool was_read;
};

struct process_resources {
    struct resource_row last;
    uint64_t totals[RESOURCE_COUNT];
    uint64_t switches[2]; /* voluntary, involuntary */
    uint64_t clock;
    size_t next_thread;
    size_t idle_reads; /* of threads, since it last ran */
    bool was_read;
    bool has_ended;
    struct thread_resources leader; /* which /proc shows for as long as the process */
};

void resources_count_switch(struct tasks *tasks, struct process *process, bool is_involuntary);
/* Writes a sample of every live process. For a process that is older than the recording, counting starts at its first
 * sample, so take one right after attaching. */
void resources_sample(struct tasks *tasks, uint64_t now);
/* Writes the last sample of the command, which has exited and is not yet reaped. `process` is its row, since `tasks`
 * may have seen it end already. */
void resources_sample_ended_command(struct tasks *tasks, uint32_t process, uint64_t now);
