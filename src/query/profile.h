/* A profile: one metric of one or more experiments, filtered and added up by call path, thread and process.
 *
 * It is all that views and exports see, and it keeps nothing of its experiments open. Texts are as they were recorded:
 * not escaped, and perhaps not UTF-8. */
#pragma once

#include "experiment/experiment.h"
#include "query/call_stats.h"
#include "query/call_tree.h"
#include "query/filters.h"
#include "query/heap_stats.h"
#include "query/io_stats.h"
#include "query/lock_stats.h"
#include "util/string_pool.h"

/* The frame that holds the cost of a stack of which everything is hidden. */
#define MARKER_HIDDEN "[hidden]"

enum profile_detail {
    PROFILE_FUNCTIONS,
    /* With these no binary is read, unless a filter names a function. */
    PROFILE_OBJECTS,   /* each object has one function that stands for all of its code */
    PROFILE_TASKS,     /* the tree is left empty, and tasks get their times */
    PROFILE_RESOURCES, /* the tree is left empty, and resource samples are read */
    PROFILE_CALLS,     /* the tree is left empty, and `functions` are the probed ones, which do need their names */
    PROFILE_LOCKS,     /* the tree is left empty, and `locks` is filled */
    PROFILE_DEADLOCKS, /* likewise, but the default metric is theirs */
    PROFILE_HEAP,      /* the tree is left empty, and `heap` has the holders at the peak */
    PROFILE_LEAKS,     /* likewise, but it has only the leaks and their holders */
    PROFILE_IO,        /* the tree is left empty, and `io` has the files */
};

/* A zeroed query asks for the default metric, by function and unfiltered. */
struct query {
    const char *metric;
    enum profile_detail detail;
    struct filters filters;
};

struct profile_function {
    const char *name;
    const char *file;        /* the base name of the file that declares it, or NULL */
    const char *object;      /* the base name of `object_path`; NULL for a marker */
    const char *object_path; /* for a marker, its name */
    enum object_kind object_kind;
    struct cost cost;
};

/* Within the filters. Each is TIME_NEVER if it is not known; the first two are known only with PROFILE_TASKS. */
struct task_times {
    uint64_t cpu;
    uint64_t wait;
    uint64_t lifetime;
};

/* Events that belong to no thread are counted under a thread and a process that are not `is_known`. */
struct profile_process {
    bool is_known;
    uint32_t pid;
    const char *name;    /* of its program; NULL if it is not known */
    const char *command; /* likewise */
    int exit;            /* see process_exit_code */
    const char *source;  /* the experiment's path */
    uint64_t value;
    struct task_times times;
};

struct profile_thread {
    bool is_known;
    uint32_t tid;
    uint32_t process; /* in `processes` */
    const char *name; /* NULL if it is not known */
    uint64_t value;
    struct task_times times;
};

struct profile {
    const char *metric;
    const char *unit;
    uint64_t total;
    bool is_filtered;
    enum experiment_status status;   /* complete only if every experiment is */
    VEC(const char *) sources;       /* the experiments' paths */
    VEC(const char *) other_metrics; /* of the first experiment */
    VEC(const char *) warnings;      /* whole sentences without the final stop */

    VEC(struct profile_function) functions; /* those in the tree */
    struct call_tree tree;                  /* finished */
    /* All that the filters select, whether or not they have any of the metric. */
    VEC(struct profile_process) processes;
    VEC(struct profile_thread) threads;
    /* By experiment and time, and clipped to the filters. Their `process` is in `processes`. */
    VEC(struct resource_row) resources;
    struct heap_stats heap;
    struct lock_stats locks;
    VEC(struct io_stats) io;
    VEC(struct call_stats) calls; /* with PROFILE_CALLS, one for each of `functions` */
    struct probe_facts probes;    /* likewise only then */

    struct string_pool strings;
};

/* Adds up the files at `paths`, of which there is at least one. */
MUST_USE struct error *profile_load(const char *const *paths, size_t count, const struct query *query,
                                    struct profile **profile);
/* The same for an experiment that is open already, which may gain names and warnings. */
MUST_USE struct error *profile_create(struct experiment *experiment, const struct query *query,
                                      struct profile **profile);
void profile_destroy(struct profile *profile);
DEFINE_RELEASE(profile)

/* The value of the stacks that hold a marker such as MARKER_UNSAMPLED. */
uint64_t profile_marker_total(const struct profile *profile, const char *marker);
/* The functions' names, as call_tree_finish wants them. The caller frees the array. */
const char **profile_function_names(const struct profile *profile);

/* A copy that lives as long as the profile. */
const char *profile_keep(struct profile *profile, const char *text);
PRINTF_LIKE(2) void profile_warn(struct profile *profile, const char *format, ...);
