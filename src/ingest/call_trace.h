/* Stores what probes report. For traced calls that is two things: the whole sequence of entries and exits, and events
 * that sum them up by stack over short windows of time. A call's stack is its probed ancestors. */
#pragma once

#include "ingest/ingest.h"
#include "wire/calls.h"

struct traced_probe {
    uint32_t frame; /* 0 if the ID is not in use */
    struct value_types values;
};

/* A recent reading of both clocks. `time` counts from the recording's start. */
struct stamp_clock {
    uint64_t stamp;
    uint64_t time;
    double time_per_stamp; /* below 128 */
};

/* One thread's calls. Whatever it is fed, every entry is counted and every call ends once. */
struct call_trace;

struct call_trace *call_trace_create(struct ingest *ingest, uint32_t thread_row);
/* Drops what was neither flushed nor closed. */
void call_trace_destroy(struct call_trace *trace);
DEFINE_RELEASE(call_trace)

/* Takes the next records, which may be split anywhere and hold anything. `probes` is indexed by probe ID. */
void call_trace_feed(struct call_trace *trace, const struct call_record *records, size_t count,
                     const struct traced_probe *probes, size_t probe_count, struct stamp_clock clock);
/* Hands all that has gathered to the writer, with open calls charged up to `now`. If records from before `now` follow,
 * the sequence has their true times, but in the events the time up to `now` stays where it was charged. */
void call_trace_flush(struct call_trace *trace, uint64_t now);
/* Ends the open calls as unfinished, and flushes. Feeding may go on afterwards. */
void call_trace_close(struct call_trace *trace, uint64_t time);

/* Entries that were only counted. `thread_row` may be 0. */
void call_trace_count(struct ingest *ingest, uint32_t thread_row, uint32_t frame, uint64_t calls, uint64_t from,
                      uint64_t to);

/* The metric `calls`, and `call-time` if asked. Once for a file. */
void call_trace_declare_metrics(struct writer *writer, bool with_times);
/* What a probe adds to a call, in nanoseconds; 0 for one that was not measured. */
void call_trace_declare_costs(struct writer *writer, double traced, double counted);
/* These may be repeated for a function, as in each process that has it. */
void call_trace_declare_probe(struct writer *writer, uint32_t frame, bool is_traced);
void call_trace_declare_refusal(struct writer *writer, const char *function, const char *object, const char *reason);
