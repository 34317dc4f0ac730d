/* A recording that is made from call records, with the functions "a" to "z" as probes 0 to 25, and read back. */
#pragma once

#include "scratch.h"

#include "experiment/call_steps.h"
#include "ingest/call_trace.h"
#include "query/profile.h"

enum { PROBE_COUNT = 26, THREAD_COUNT = 2 };

struct rig {
    struct scratch file;
    struct writer *writer;
    struct ingest ingest;
    struct traced_probe probes[PROBE_COUNT];
    struct call_trace *traces[THREAD_COUNT];
    struct stamp_clock clock;
    struct experiment *experiment; /* after rig_finish */
};

typedef VEC(struct call_record) record_list;

static inline struct call_record record_of(enum call_record_kind kind, uint64_t word, uint64_t stamp)
{
    return (struct call_record){word, stamp << CALL_STAMP_SHIFT | kind};
}

/* Stamps are times, unless the clock is changed. */
static inline void rig_init(struct rig *rig)
{
    *rig = (struct rig){scratch_create(), .clock = {0, 0, 1}};
    assert_ok(writer_open(rig->file.path, OUTPUT_REPLACE, &rig->writer));
    ingest_init(&rig->ingest, rig->writer);
    call_trace_declare_metrics(rig->writer, true);
    for (uint32_t i = 0; i < PROBE_COUNT; i++) {
        rig->probes[i].frame = ingest_marker(&rig->ingest, (char[]){(char)('a' + i), '\0'});
        call_trace_declare_probe(rig->writer, rig->probes[i].frame, true);
    }
    for (uint32_t i = 0; i < THREAD_COUNT; i++)
        rig->traces[i] = call_trace_create(&rig->ingest, writer_add_thread(rig->writer, (struct thread_row){i + 1}));
}

static inline void rig_feed(struct rig *rig, size_t thread, const struct call_record *records, size_t count)
{
    call_trace_feed(rig->traces[thread], records, count, rig->probes, PROBE_COUNT, rig->clock);
}

static inline void rig_finish(struct rig *rig, uint64_t time)
{
    for (size_t i = 0; i < THREAD_COUNT; i++) {
        call_trace_close(rig->traces[i], time);
        call_trace_destroy(rig->traces[i]);
    }
    assert_ok(writer_finish(rig->writer, time));
    ingest_deinit(&rig->ingest);
    writer_destroy(rig->writer);
    assert_ok(experiment_open(rig->file.path, &rig->experiment));
    assert_int_equal(rig->experiment->status, EXPERIMENT_COMPLETE);
}

static inline void rig_deinit(struct rig *rig)
{
    experiment_destroy(rig->experiment);
    scratch_deinit(&rig->file);
}

static inline struct profile *rig_profile(struct rig *rig, struct query query)
{
    struct profile *profile;
    assert_ok(profile_create(rig->experiment, &query, &profile));
    return profile;
}

/* Of a function in a profile; none if it is not there. */
static inline struct cost cost_of(const struct profile *profile, char name)
{
    vec_for(function, &profile->functions)
        if (function->name[0] == name)
            return function->cost;
    return (struct cost){0};
}
