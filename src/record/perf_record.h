/* The records that sonde's perf events produce. */
#pragma once

#include <linux/perf_event.h>

#include "ingest/mapped_file.h"
#include "unwind/walk.h"

/* Every event asks for these, so every record says whose it is and when. The stream ID tells apart the copies of an
 * inherited event, each of which has a timer of its own. */
#define PERF_COMMON_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_STREAM_ID)
#define PERF_SAMPLING_FIELDS \
    (PERF_COMMON_FIELDS | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

/* A sample starts with the common fields, and any other record ends with them. */
static inline size_t perf_record_time_offset(uint32_t type, size_t size)
{
    return type == PERF_RECORD_SAMPLE ? 16 : size - 16;
}

struct perf_sample {
    uint64_t period;
    bool in_kernel;
    bool is_32_bit;
    struct bytes kernel_chain;  /* 64-bit addresses, innermost first, among PERF_CONTEXT_* marks */
    struct registers registers; /* none is known for a thread with no user side */
    struct stack_window stack;
};

struct perf_record {
    uint32_t type; /* PERF_RECORD_* */
    pid_t pid;
    pid_t tid;
    uint64_t time;
    uint64_t stream;
    union {
        struct perf_sample sample;
        struct mapping_report mapping;
        struct {
            bool is_out;
            bool is_preempted;
        } context_switch;
        struct {
            pid_t pid;
            pid_t tid;
        } parent; /* of a fork */
        struct {
            const char *text;
            bool is_exec;
        } name;
        uint64_t lost;
    };
};

/* The result points into `bytes`. Returns false for a malformed record. */
bool perf_record_parse(struct bytes bytes, struct perf_record *record);
