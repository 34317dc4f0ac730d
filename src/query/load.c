/* profile_load: takes experiments through naming, selection, tally and merging, one at a time. */
#include <inttypes.h>

#include "query/facts.h"
#include "query/naming.h"
#include "query/profile.h"
#include "query/selector.h"
#include "query/stacks.h"
#include "query/tally.h"

struct loader {
    const struct query *query;
    struct profile *profile;
    bool has_several_files;
    struct selector selector;
    struct stack_merger merger;
    uint64_t duration;
    uint64_t events;
    uint64_t cut_events;
    uint64_t events_without_cpu;
};

static void loader_deinit(struct loader *loader)
{
    selector_deinit(&loader->selector);
    stack_merger_deinit(&loader->merger);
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

/* The first experiment settles the profile's metric and unit, and the others must have the same. */
static struct error *settle_metric(struct loader *loader, const struct experiment *experiment)
{
    struct profile *profile = loader->profile;
    const char *name = profile->metric ? profile->metric : loader->query->metric;
    const struct metric *metric =
        name ? experiment_find_metric(experiment, name) : experiment_default_metric(experiment);
    if (!metric)
        return no_such_metric(experiment, name);
    if (profile->unit && strcmp(profile->unit, metric->unit) != 0)
        return error_create("cannot add up %s: its unit is '%s' in %s, but '%s' in %s", metric->name, profile->unit,
                            profile->sources.items[0], metric->unit, experiment->path);
    profile->metric = profile_keep(profile, metric->name);
    profile->unit = profile_keep(profile, metric->unit);
    return NULL;
}

static const char *keep_if_known(struct profile *profile, const char *text)
{
    return text && *text ? profile_keep(profile, text) : NULL;
}

static void add_tasks(struct profile *profile, const struct experiment *experiment, const struct selection *selection,
                      const uint64_t *by_thread)
{
    SCOPED_FREE uint64_t *by_process = xcalloc(experiment->processes.count, sizeof *by_process);
    for (size_t i = 0; i < experiment->threads.count; i++)
        by_process[experiment->threads.items[i].process] += by_thread[i];

    SCOPED_FREE uint32_t *places = xcalloc(experiment->processes.count, sizeof *places);
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    for (size_t i = 0; i < experiment->processes.count; i++) {
        const struct experiment_process *process = &experiment->processes.items[i];
        bool is_listed = i ? selection->processes[i] : by_process[i] != 0;
        places[i] = is_listed ? (uint32_t)profile->processes.count : ID_NONE;
        if (!is_listed)
            continue;
        const char *command = program_command(&scratch, &experiment->programs.items[process->program]);
        vec_push(&profile->processes,
                 (struct profile_process){i != 0, process->pid, keep_if_known(profile, command),
                                          process_exit_code(process), *vec_last(&profile->sources), by_process[i]});
    }
    for (size_t i = 0; i < experiment->threads.count; i++) {
        const struct experiment_thread *thread = &experiment->threads.items[i];
        if ((i ? selection->threads[i] : by_thread[i] != 0) && places[thread->process] != ID_NONE)
            vec_push(&profile->threads, (struct profile_thread){i != 0, thread->tid, places[thread->process],
                                                                keep_if_known(profile, thread->name), by_thread[i]});
    }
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

static struct error *add_file(struct loader *loader, const char *path)
{
    const struct query *query = loader->query;
    struct profile *profile = loader->profile;
    SCOPED(experiment_release) struct experiment *experiment = NULL;
    TRY(experiment_open(path, &experiment));
    TRY(settle_metric(loader, experiment));
    if (query->filters.has_ranks)
        return error_advise(error_create("%s has no ranks: it is not a recording of an MPI job", path),
                            "Choose processes with --process.");
    if (query->detail == PROFILE_FUNCTIONS || filters_have_term(&query->filters, TERM_FOCUS))
        name_missing_frames(experiment);

    SCOPED(selection_deinit) struct selection selection = selector_apply(&loader->selector, experiment);
    SCOPED(tally_deinit) struct tally tally = {0};
    TRY(tally_metric(experiment, experiment_find_metric(experiment, profile->metric),
                     (struct event_selection){selection.threads, selection.stacks, &query->filters}, &tally));
    if (tally.total > TOTAL_MAX - profile->total)
        return error_create("the total of %s is too large to be counted", profile->metric);
    profile->total += tally.total;
    loader->events += tally.events;
    loader->cut_events += tally.cut_events;
    loader->events_without_cpu += tally.events_without_cpu;

    add_status(loader, experiment);
    add_tasks(profile, experiment, &selection, tally.by_thread);
    if (query->detail != PROFILE_TASKS)
        stack_merger_add(&loader->merger, experiment, tally.by_stack, selection.hidden_objects);
    return NULL;
}

static void warn_of_gaps(const struct loader *loader)
{
    struct profile *profile = loader->profile;
    const struct filters *filters = &loader->query->filters;
    SCOPED(buffer_deinit) struct buffer text = {0};
    if (describe_cut_stacks(&text, loader->cut_events, loader->events))
        profile_warn(profile, "%s", buffer_text(&text));
    if (loader->events_without_cpu)
        profile_warn(profile, "%" PRIu64 " events are left out because their CPU is not known",
                     loader->events_without_cpu);
    if (profile->total)
        return;
    if (filters->has_time && filters->time.from >= loader->duration)
        profile_warn(profile, "the time range lies after the recording, which ends at %.3f s",
                     (double)loader->duration / SECOND);
    else if (profile->is_filtered)
        profile_warn(profile, "no %s passes the filters", profile->metric);
    else
        profile_warn(profile, "no %s was recorded", profile->metric);
}

struct error *profile_load(const char *const *paths, size_t count, const struct query *query, struct profile **profile)
{
    SCOPED(profile_release) struct profile *self = xcalloc(1, sizeof *self);
    self->status = EXPERIMENT_COMPLETE;
    self->is_filtered = query->filters.has_time || query->filters.cpus.count || query->filters.terms.count;
    call_tree_init(&self->tree);
    SCOPED(loader_deinit) struct loader loader = {query, self, count > 1, .merger = {self, query->detail}};
    selector_init(&loader.selector, &query->filters);

    for (size_t i = 0; i < count; i++)
        TRY(add_file(&loader, paths[i]));
    TRY(selector_check(&loader.selector, self));
    stack_merger_finish(&loader.merger);
    warn_of_gaps(&loader);
    *profile = TAKE(self);
    return NULL;
}
