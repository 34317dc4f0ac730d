/* An experiment, opened for reading: everything in the file but its events, which are streamed by chunk.
 *
 * Every ID in it has been checked, so it can index the arrays below, whose item 0 is a blank that stands for "none".
 * Texts are never NULL unless said, and are the recorded bytes as they were: not escaped, and perhaps not UTF-8. */
#pragma once

#include "base/clock.h"
#include "base/source_frame.h"
#include "experiment/chunk.h"
#include "util/arena.h"

enum experiment_status {
    EXPERIMENT_INCOMPLETE, /* still being written, cut short or damaged */
    EXPERIMENT_COMPLETE,
    EXPERIMENT_FAILED, /* the recorder gave up, and said why */
};

struct experiment_object {
    enum object_kind kind;
    const char *path;
    struct bytes build_id;
    uint64_t size;
    uint64_t modified;
};

struct experiment_frame {
    uint32_t object;
    uint32_t first_name; /* in `names` */
    uint32_t name_count; /* 0 if the file does not name it; markers are never named */
    uint64_t offset;
};

/* One program that a process ran. */
struct experiment_program {
    uint64_t time;
    const char *name;
    struct bytes arguments; /* each ended by a NUL; empty if they are not known */
    uint32_t previous;      /* what the process ran before its exec, or 0 */
};

struct experiment_process {
    uint32_t pid;
    uint32_t parent;
    uint32_t program; /* its last one: its parent's until it execs */
    bool has_execed;
    bool has_status;
    int status; /* as wait(2) gives it */
    uint64_t start;
    uint64_t end; /* TIME_NEVER if it was not seen to end */
};

struct experiment_thread {
    uint32_t tid;
    uint32_t process;
    const char *name; /* its last one */
    uint64_t start;
    uint64_t end; /* likewise */
};

enum { METRIC_MAX_TERMS = 8 };

struct metric_term {
    uint32_t event_kind;
    uint32_t value; /* an index into an event's values */
};

/* The sum of its terms over all events of their kinds. */
struct metric {
    const char *name;
    const char *unit; /* "ns", "bytes", "count", or whatever an import brought */
    const char *description;
    struct metric_term terms[METRIC_MAX_TERMS];
    size_t term_count;
};

struct run_fact {
    bool known;
    uint64_t number;
    struct bytes text; /* followed by a NUL */
};

/* `from` is in it, and `to` is not. */
struct time_range {
    uint64_t from;
    uint64_t to; /* TIME_NEVER if it has no end */
};

struct experiment_mark {
    const char *name; /* "mark1", "mark2", ... in the order of the file, unless it was given one */
    uint64_t time;
};

struct experiment_note {
    const char *text;
    uint64_t added; /* in nanoseconds since 1970 */
};

struct experiment_label {
    const char *name;
    struct time_range time;
    VEC(uint32_t) threads; /* empty for all */
};

/* See struct file_row. */
struct archived_file {
    enum file_role role;
    uint32_t object;
    const char *path;
    struct bytes build_id;
    uint64_t size;
    uint64_t modified;
    uint64_t hash;
    struct bytes pieces;
};

struct experiment_refusal {
    const char *function;
    const char *object;
    const char *reason;
};

struct experiment_probe {
    uint32_t frame;
    bool is_traced; /* or else only counted */
};

struct experiment {
    char *path;
    uint32_t version;
    enum experiment_status status;
    bool is_being_recorded;
    uint64_t file_size;
    uint64_t damage_offset; /* of the first chunk that is wrong, or 0; a torn tail is no damage */
    uint64_t duration;      /* the latest time in it */
    uint64_t lost;
    struct run_fact facts[FACT_RUN_KEY_COUNT]; /* by enum fact_key */

    VEC(const char *) strings;
    VEC(struct experiment_object) objects;
    VEC(struct experiment_frame) frames;
    VEC(struct stack_row) stacks; /* a parent comes before its children */
    VEC(struct function_row) functions;
    VEC(struct experiment_program) programs;
    VEC(struct experiment_process) processes;
    VEC(struct experiment_thread) threads;
    VEC(struct lock_row) locks; /* a NUL follows each symbol */

    /* These have no blank item. */
    VEC(struct name_row) names;
    VEC(struct metric) metrics;
    VEC(struct deadlock_row) deadlocks;
    VEC(struct chunk) event_chunks; /* header.subkind is the event kind */
    VEC(struct chunk) resource_chunks;
    VEC(struct chunk) heap_chunks;
    VEC(struct chunk) call_chunks;
    VEC(struct experiment_probe) probes;
    VEC(struct experiment_refusal) refusals;
    VEC(struct experiment_mark) marks;
    VEC(struct time_range) pauses;
    VEC(struct experiment_note) notes;
    VEC(struct experiment_label) labels;
    VEC(struct archived_file) files;
    /* Whole sentences without the final stop: what the recorder warned of, and why the file is not complete. */
    VEC(const char *) warnings;

    int fd;
    struct arena arena;
};

/* A file that is cut short or damaged opens up to its last good chunk, as incomplete and with a warning. */
MUST_USE struct error *experiment_open(const char *path, struct experiment **experiment);
void experiment_destroy(struct experiment *experiment);
DEFINE_RELEASE(experiment)

/* These give NULL if there is none of that name. */
const struct metric *experiment_find_metric(const struct experiment *experiment, const char *name);
const struct experiment_label *experiment_find_label(const struct experiment *experiment, const char *name);

/* These two change only the copy in memory. */
void experiment_name_frame(struct experiment *experiment, uint32_t frame, struct source_frames names);
PRINTF_LIKE(2) void experiment_warn(struct experiment *experiment, const char *format, ...);

/* The events of one chunk, in no particular order. A zeroed batch is ready, and each thread needs its own. */
struct event_batch {
    const struct event *events;
    size_t count;
    struct chunk_codec codec;
    struct buffer rows;
};

void event_batch_deinit(struct event_batch *batch);
/* `chunk` is one of `event_chunks`. Several threads may call this at once. */
MUST_USE struct error *experiment_read_events(const struct experiment *experiment, const struct chunk *chunk,
                                              struct event_batch *batch);
/* `chunk` is one of `resource_chunks`. The rows are valid until the next use of `scratch`. */
MUST_USE struct error *experiment_read_resources(const struct experiment *experiment, const struct chunk *chunk,
                                                 struct event_batch *scratch, const struct resource_row **rows,
                                                 size_t *count);
/* Likewise for one of `heap_chunks`. */
MUST_USE struct error *experiment_read_heap(const struct experiment *experiment, const struct chunk *chunk,
                                            struct event_batch *scratch, const struct heap_row **rows, size_t *count);
/* Likewise for one of `call_chunks`. call_steps.h reads the rows' contents. */
MUST_USE struct error *experiment_read_calls(const struct experiment *experiment, const struct chunk *chunk,
                                             struct event_batch *scratch, const struct calls_row **rows, size_t *count);
