/* Which functions of which objects get probes. A probe has one ID in all processes and for the whole run, and an
 * object is planned once however many processes map it. */
#pragma once

#include "arch/probe_code.h"
#include "ingest/mapped_file.h"
#include "probe/plan.h"
#include "util/string_pool.h"
#include "wire/probes.h"

enum probe_kind { PROBE_COUNT, PROBE_TRACE, PROBE_TIME };

struct probe_request {
    const char *pattern;
    enum probe_kind kind;
    struct value_types values;
};

/* A function that a collector hooks, wherever it is defined. */
struct hook_spec {
    const char *symbol;
    enum probe_routine routine;
    uint32_t operand;
    bool is_anywhere;      /* and not only in the C library, the loader or a static program */
    const char *companion; /* if not NULL, only in an object that defines this too */
};

struct probe {
    char *name;
    const char *path; /* of its object */
    uint64_t address; /* by the link */
    /* As last asked for; PROBE_COUNT if its return must be left alone. */
    enum probe_kind kind;
    struct value_types values;
    bool was_placed;
    bool was_refused;
};

/* What the choice of hooks depends on. */
enum { IS_PROGRAM = 1, IS_STATIC = 2, IS_PRELOADED = 4, CIRCUMSTANCES = 8 };
/* In an object with more probes, counters in line would crowd the processor's caches. */
enum { MAX_COUNTERS_IN_LINE = 512 };
enum { NO_HOOK = ROUTINE_KINDS };

struct site {
    uint32_t probe; /* or ID_NONE */
    enum probe_routine routine;
    uint32_t operand;
    uint32_t hook; /* a routine, whose prelude comes first, or NO_HOOK */
    uint32_t hook_operand;
    bool counts_in_line;
};

static inline bool site_serves_unwinders(const struct site *site)
{
    return site->hook == ROUTINE_FIND_OBJECT || site->hook == ROUTINE_ITERATE_OBJECTS;
}

/* The probes and hooks of one object. It never changes, and lives as long as the catalog. */
struct selection {
    struct known_code *code;
    VEC(struct site_request) requests;
    VEC(struct site) sites;                         /* likewise by request */
    uint64_t key;                                   /* the same for the same choice */
    size_t probe_count;                             /* with the hooks of collectors */
    uint32_t replaced_plus_one[REPLACED_FUNCTIONS]; /* the probes that have no site */
    bool needs_stubs;
    uint64_t errno_location; /* by the link; known only if there are hooks of collectors */
    struct plan *plan;
};

struct known_code {
    char *path;
    struct mapping_report report; /* of where it was first met */
    struct object *object;        /* NULL while nothing in it is wanted */
    struct function_index *index;
    struct id_map probe_by_address;
    struct wire_module module; /* for a mapping at address 0; known only if there are `hooks` */
    uint32_t generation;
    bool is_program;
    uint8_t decided; /* a bit for each of the circumstances */
    struct selection *selections[CIRCUMSTANCES];
};

struct catalog_listener {
    void *context;
    /* `is_counted` if only its return is refused. */
    void (*on_refusal)(void *context, const struct probe *probe, const char *reason, bool is_counted);
    void (*on_warning)(void *context, const char *text);
};

struct wanted {
    struct probe_request request; /* it owns the pattern */
    bool has_matched;
    bool was_doubted; /* the user has heard that it has not */
};

struct catalog {
    struct catalog_listener listener;
    bool allows_traps;
    VEC(struct wanted) wanted;
    uint32_t generation;         /* changes with `wanted` */
    VEC(struct hook_spec) hooks; /* set before the first selection */
    VEC(struct probe) probes;
    struct desk_settings settings;
    size_t value_list_count;

    struct string_pool keys;
    VEC(struct known_code *) by_key;
    VEC(struct selection *) selections;
    VEC(struct plan *) private_plans;
};

void catalog_deinit(struct catalog *catalog);
void catalog_add(struct catalog *catalog, struct probe_request request);
/* Returns false if no request has that pattern. */
bool catalog_remove(struct catalog *catalog, const char *pattern);

/* NULL if nothing in the mapped object is wanted. */
const struct selection *catalog_select(struct catalog *catalog, const struct mapping_report *report,
                                       unsigned circumstances);
/* How the agent can unwind an object that has been through catalog_select. False if it cannot. */
bool catalog_describe(struct catalog *catalog, const struct mapping_report *report, struct wire_module *module);
/* A plan that also respects the trampolines of `earlier`, which threads may still be in. */
const struct plan *catalog_replan(struct catalog *catalog, const struct selection *selection,
                                  const struct plan *earlier);

enum prelude_kind site_prelude_kind(enum probe_routine routine);
