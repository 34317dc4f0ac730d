/* profile_load: takes experiments through naming, selection, tally and merging, one at a time. */
#include "query/calls.h"
#include "query/facts.h"
#include "query/heap.h"
#include "query/io.h"
#include "query/locks.h"
#include "query/naming.h"
#include "query/profile.h"
#include "query/selector.h"
#include "query/stacks.h"
#include "query/tasks.h"

struct loader {
    const struct query *query;
    struct profile *profile;
    bool has_several_files;
    struct selector selector;
    struct stack_merger merger;
    uint64_t duration;
    bool is_within_recording; /* the time range, of some experiment */
    bool has_resources;
    uint64_t cut_value;
    uint64_t value_without_cpu;
};

static void loader_init(struct loader *loader, const struct query *query, bool has_several_files)
{
    const struct filters *filters = &query->filters;
    struct profile *profile = xcalloc(1, sizeof *profile);
    profile->status = EXPERIMENT_COMPLETE;
    profile->is_filtered = filters->has_time || filters->cpus.count || filters->terms.count || filters->labels.count;
    call_tree_init(&profile->tree);
    *loader = (struct loader){query, profile, has_several_files, .merger = {profile, query->detail}};
    selector_init(&loader->selector, filters);
}

static void loader_deinit(struct loader *loader)
{
    selector_deinit(&loader->selector);
    stack_merger_deinit(&loader->merger);
    profile_release(&loader->profile);
}

static struct error *no_such_metric(const struct experiment *experiment, const char *name)
{
    if (!experiment->metrics.count) {
        const char *reason = experiment->warnings.count ? *vec_last(&experiment->warnings) : "it has no metrics";
        return error_create("%s holds no measurements: %s", experiment->path, reason);
    }
    SCOPED(buffer_deinit) struct buffer names = {0};
    vec_for(metric, &experiment->metrics)
        buffer_format(&names, "%s%s", names.size ? ", " : "", metric->name);
    return error_advise(error_create("%s has no metric '%s'", experiment->path, name), "It has: %s.",
                        buffer_text(&names));
}

static bool is_of_heap(const struct query *query)
{
    return query->detail == PROFILE_HEAP || query->detail == PROFILE_LEAKS;
}

static bool is_of_locks(const struct query *query)
{
    return query->detail == PROFILE_LOCKS || query->detail == PROFILE_DEADLOCKS;
}

/* The first experiment settles the profile's metric and unit, and the others must have the same. */
static struct error *settle_metric(struct loader *loader, const struct experiment *experiment)
{
    struct profile *profile = loader->profile;
    const char *name = profile->metric ? profile->metric : loader->query->metric;
    if (is_of_locks(loader->query)) {
        TRY(locks_check_presence(experiment));
        name = name ? name : loader->query->detail == PROFILE_LOCKS ? "lock-wait" : "deadlocks";
    }
    if (is_of_heap(loader->query)) {
        TRY(heap_check_presence(experiment));
        name = name ? name : loader->query->detail == PROFILE_LEAKS ? "leak-bytes" : "peak-bytes";
    }
    if (loader->query->detail == PROFILE_IO) {
        TRY(io_check_presence(experiment));
        name = name ? name : "io-time";
    }
    if (loader->query->detail == PROFILE_CALLS) {
        TRY(calls_check_presence(experiment));
        name = name ? name : calls_metric_name(experiment);
    }
    const struct metric *metric =
        name ? experiment_find_metric(experiment, name) : experiment_default_metric(experiment);
    if (!metric)
        return no_such_metric(experiment, name);
    if (profile->unit && strcmp(profile->unit, metric->unit) != 0)
        return error_create("cannot add up %s: its unit is '%s' in %s, but '%s' in %s", metric->name, profile->unit,
                            profile->sources.items[0], metric->unit, experiment->path);
    vec_for(other, &experiment->metrics)
        if (!profile->metric && other != metric)
            vec_push(&profile->other_metrics, profile_keep(profile, other->name));
    profile->metric = profile_keep(profile, metric->name);
    profile->unit = profile_keep(profile, metric->unit);
    return NULL;
}

static void warn_of_pauses(struct experiment *experiment, const struct scope *scope)
{
    uint64_t paused = 0;
    vec_for(pause, &experiment->pauses) {
        uint64_t end = MIN(pause->to, MIN(experiment->duration, scope->hull.to));
        paused += time_between(MAX(pause->from, scope->hull.from), end);
    }
    if (paused >= MILLISECOND)
        experiment_warn(experiment, "the recording was paused for %.3f s of this time", (double)paused / SECOND);
}

static void add_status(struct loader *loader, const struct experiment *experiment)
{
    struct profile *profile = loader->profile;
    vec_push(&profile->sources, profile_keep(profile, experiment->path));
    if (experiment->status != EXPERIMENT_COMPLETE && profile->status != EXPERIMENT_FAILED)
        profile->status = experiment->status;
    vec_for(warning, &experiment->warnings)
        if (loader->has_several_files)
            profile_warn(profile, "%s: %s", experiment->path, *warning);
        else
            profile_warn(profile, "%s", *warning);
    loader->duration = MAX(loader->duration, experiment->duration);
}

static bool has_stacks(const struct query *query)
{
    return query->detail == PROFILE_FUNCTIONS || query->detail == PROFILE_OBJECTS;
}

static struct error *add_experiment(struct loader *loader, struct experiment *experiment)
{
    const struct query *query = loader->query;
    struct profile *profile = loader->profile;
    TRY(settle_metric(loader, experiment));
    if (query->filters.has_ranks)
        return error_advise(error_create("%s has no ranks: it is not a recording of an MPI job", experiment->path),
                            "Choose processes with --process.");
    if (query->detail == PROFILE_FUNCTIONS || query->detail == PROFILE_CALLS ||
        filters_have_term(&query->filters, TERM_FOCUS) || is_of_heap(query) || is_of_locks(query) ||
        metric_is_derived(experiment_find_metric(experiment, profile->metric)))
        name_missing_frames(experiment);

    SCOPED(selection_deinit) struct selection selection = {0};
    TRY(selector_apply(&loader->selector, experiment, &selection));
    SCOPED(tally_deinit) struct tally tally = {0};
    TRY(tally_metric(experiment, experiment_find_metric(experiment, profile->metric),
                     selection_of_events(&selection, &query->filters), &tally));
    if (tally.total > TOTAL_MAX - profile->total)
        return error_create("the total of %s is too large to be counted", profile->metric);
    profile->total += tally.total;
    loader->cut_value += tally.cut_value;
    loader->value_without_cpu += tally.value_without_cpu;
    loader->is_within_recording |= selection.scope.hull.from < MAX(experiment->duration, 1);
    loader->has_resources |= experiment->resource_chunks.count != 0;

    warn_of_pauses(experiment, &selection.scope);
    add_status(loader, experiment);
    TRY(profile_add_tasks(profile, query, experiment, &selection, tally.by_thread));
    if (has_stacks(query))
        stack_merger_add(&loader->merger, experiment, tally.by_stack, selection.hidden_objects);
    if (is_of_locks(query))
        TRY(locks_add(profile, experiment, &selection));
    if (is_of_heap(query))
        TRY(heap_add(profile, experiment, &selection,
                     query->detail == PROFILE_LEAKS ? EVENT_LEAKED : EVENT_HELD_AT_PEAK));
    if (query->detail == PROFILE_IO)
        TRY(io_add(profile, experiment, &selection, &query->filters));
    if (query->detail == PROFILE_CALLS)
        TRY(calls_add(&loader->merger, experiment, &selection, &query->filters));
    return NULL;
}

static void warn_of_missed_processes(struct profile *profile)
{
    uint64_t seen = 0;
    vec_for(row, &profile->resources)
        seen += row->values[RESOURCE_USER_TIME] + row->values[RESOURCE_SYSTEM_TIME];
    if (strcmp(profile->metric, "cpu") == 0 &&
        time_between(seen, profile->total) > MAX(profile->total / 5, SECOND / 10))
        profile_warn(profile,
                     "these samples hold only %.0f%% of the CPU time, as processes ended between them; sonde record "
                     "--interval takes more",
                     100 * (double)seen / (double)profile->total);
}

static void warn_of_resource_gaps(const struct loader *loader)
{
    struct profile *profile = loader->profile;
    const struct filters *filters = &loader->query->filters;
    if (filters_have_term(filters, TERM_THREAD))
        profile_warn(profile, "resource samples are of whole processes: those that have the chosen threads");
    if (filters->cpus.count || filters_have_term(filters, TERM_FOCUS) || filters_have_term(filters, TERM_HIDE))
        profile_warn(profile, "resource samples have no CPU and no stack, so filters on those do not narrow them");
    if (!profile->resources.count)
        profile_warn(profile,
                     loader->has_resources ? "no resource samples pass the filters" : "no resources were sampled");
    else if (profile->status == EXPERIMENT_COMPLETE)
        warn_of_missed_processes(profile);
}

static void warn_of_gaps(const struct loader *loader)
{
    struct profile *profile = loader->profile;
    SCOPED(buffer_deinit) struct buffer text = {0};
    if (has_stacks(loader->query) && describe_cut_stacks(&text, loader->cut_value, profile->total, profile->metric))
        profile_warn(profile, "%s", buffer_text(&text));
    if (loader->value_without_cpu)
        profile_warn(profile, "some %s is left out because its CPU is not known", profile->metric);
    if (profile->total)
        return;
    if (!loader->is_within_recording)
        profile_warn(profile, "the time range lies after the recording, which ends at %.3f s",
                     (double)loader->duration / SECOND);
    else if (profile->is_filtered)
        profile_warn(profile, "no %s passes the filters", profile->metric);
    else
        profile_warn(profile, "the recording has no %s", profile->metric);
}

static struct error *loader_finish(struct loader *loader, struct profile **profile)
{
    TRY(selector_check(&loader->selector, loader->profile));
    stack_merger_finish(&loader->merger);
    if (loader->query->detail == PROFILE_RESOURCES)
        warn_of_resource_gaps(loader);
    else
        warn_of_gaps(loader);
    *profile = TAKE(loader->profile);
    return NULL;
}

struct error *profile_load(const char *const *paths, size_t count, const struct query *query, struct profile **profile)
{
    SCOPED(loader_deinit) struct loader loader;
    loader_init(&loader, query, count > 1);
    for (size_t i = 0; i < count; i++) {
        SCOPED(experiment_release) struct experiment *experiment = NULL;
        TRY(experiment_open(paths[i], &experiment));
        TRY(add_experiment(&loader, experiment));
    }
    return loader_finish(&loader, profile);
}

struct error *profile_create(struct experiment *experiment, const struct query *query, struct profile **profile)
{
    SCOPED(loader_deinit) struct loader loader;
    loader_init(&loader, query, false);
    TRY(add_experiment(&loader, experiment));
    return loader_finish(&loader, profile);
}
