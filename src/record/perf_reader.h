/* Acts on the records of perf events: keeps the tasks, their stacks and their accounts of time. */
#pragma once

#include "record/burst.h"
#include "record/perf_record.h"
#include "record/ticks.h"

struct perf_reader {
    struct recording *recording;
    struct off_cpu off_cpu;
    struct ticks ticks;
    struct burst burst;
    bool sees_machine;
    pid_t own_pid;
    uint64_t counts_from; /* samples and switches before this time are passed over; TIME_NEVER while paused */

    uint64_t last_deep_sample; /* one whose stack outgrew its copy */
    uint64_t last_sample;
    bool lost_task_records;
    /* These are for the caller to clear. */
    bool saw_thread_news;
    bool saw_process_news;
};

void perf_reader_init(struct perf_reader *self, struct recording *recording, uint32_t cpu_limit, uint64_t period,
                      bool sees_machine);
void perf_reader_deinit(struct perf_reader *self);

void perf_reader_take(struct perf_reader *self, uint32_t cpu, const struct perf_record *record);
/* Records may be missing from that CPU's ring of samples, or of tasks. */
void perf_reader_note_gap(struct perf_reader *self, uint32_t cpu, bool is_of_tasks);
/* After records of tasks were lost, /proc is the only witness of who is alive and what is mapped. */
void perf_reader_recover_tasks(struct perf_reader *self, uint64_t now);

/* All records up to `now` must have been taken. */
void perf_reader_pause(struct perf_reader *self, uint64_t now);
void perf_reader_resume(struct perf_reader *self, uint64_t now);
