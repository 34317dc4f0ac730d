#include "query/tasks.h"

#include "query/facts.h"

struct lister {
    struct profile *profile;
    const struct experiment *experiment;
    const struct selection *selection;
    const uint64_t *by_thread;
    struct tally cpu; /* these two are empty unless they are wanted and recorded */
    struct tally wait;
    uint32_t *places; /* by process: its index in the profile, or ID_NONE */
};

static void lister_deinit(struct lister *lister)
{
    tally_deinit(&lister->cpu);
    tally_deinit(&lister->wait);
    free(lister->places);
}

static const char *keep_if_known(struct profile *profile, const char *text)
{
    return text && *text ? profile_keep(profile, text) : NULL;
}

static struct span life_of(const struct experiment *experiment, uint64_t start, uint64_t end)
{
    return (struct span){start, time_between(start, MIN(end, experiment->duration))};
}

static struct task_times times_of(const struct lister *lister, struct task_id task, struct span life)
{
    return (struct task_times){
        .cpu = lister->cpu.by_thread ? 0 : TIME_NEVER,
        .wait = lister->wait.by_thread ? 0 : TIME_NEVER,
        .lifetime = task.id ? scope_part(&lister->selection->scope, task, life, life.duration) : TIME_NEVER,
    };
}

static void add_thread_times(const struct lister *lister, uint32_t thread, struct task_times *times)
{
    if (lister->cpu.by_thread)
        times->cpu += lister->cpu.by_thread[thread];
    if (lister->wait.by_thread)
        times->wait += lister->wait.by_thread[thread];
}

static void add_processes(struct lister *lister)
{
    struct profile *profile = lister->profile;
    const struct experiment *experiment = lister->experiment;
    SCOPED_FREE uint64_t *values = xcalloc(experiment->processes.count, sizeof *values);
    for (size_t i = 0; i < experiment->threads.count; i++)
        values[experiment->threads.items[i].process] += lister->by_thread[i];

    SCOPED(buffer_deinit) struct buffer scratch = {0};
    for (uint32_t i = 0; i < experiment->processes.count; i++) {
        const struct experiment_process *process = &experiment->processes.items[i];
        struct task_id task = {LEVEL_PROCESS, i};
        struct span life = life_of(experiment, process->start, process->end);
        bool is_listed =
            values[i] || (i && lister->selection->processes[i] && scope_touches(&lister->selection->scope, task, life));
        lister->places[i] = is_listed ? (uint32_t)profile->processes.count : ID_NONE;
        if (!is_listed)
            continue;
        const struct experiment_program *program = &experiment->programs.items[process->program];
        vec_push(&profile->processes,
                 (struct profile_process){.is_known = i != 0,
                                          .pid = process->pid,
                                          .name = keep_if_known(profile, program->name),
                                          .command = keep_if_known(profile, program_command(&scratch, program)),
                                          .exit = process_exit_code(process),
                                          .source = *vec_last(&profile->sources),
                                          .value = values[i],
                                          .times = times_of(lister, task, life)});
    }
}

static void add_threads(const struct lister *lister)
{
    struct profile *profile = lister->profile;
    const struct experiment *experiment = lister->experiment;
    for (uint32_t i = 0; i < experiment->threads.count; i++) {
        const struct experiment_thread *thread = &experiment->threads.items[i];
        uint32_t place = lister->places[thread->process];
        if (place == ID_NONE)
            continue;
        add_thread_times(lister, i, &profile->processes.items[place].times);
        struct task_id task = {LEVEL_THREAD, i};
        struct span life = life_of(experiment, thread->start, thread->end);
        uint64_t value = lister->by_thread[i];
        if (!value && !(i && lister->selection->threads[i] && scope_touches(&lister->selection->scope, task, life)))
            continue;
        struct task_times times = times_of(lister, task, life);
        add_thread_times(lister, i, &times);
        vec_push(&profile->threads, (struct profile_thread){i != 0, thread->tid, place,
                                                            keep_if_known(profile, thread->name), value, times});
    }
}

static void add_resource_sample(const struct lister *lister, const struct resource_row *row)
{
    const struct scope *scope = &lister->selection->scope;
    struct task_id task = {LEVEL_PROCESS, row->process};
    uint64_t birth = lister->experiment->processes.items[row->process].start;
    uint64_t start = CLAMP(birth, row->time - row->duration, row->time);
    struct span span = {start, row->time - start};
    if (lister->places[row->process] == ID_NONE || !scope_touches(scope, task, span))
        return;
    struct resource_row sample = *row;
    sample.process = lister->places[row->process];
    sample.duration = scope_part(scope, task, span, span.duration);
    sample.time = MIN(row->time, scope->hull.to);
    for (enum resource resource = 0; resource < RESOURCE_FIRST_LEVEL; resource++)
        sample.values[resource] = scope_part(scope, task, span, row->values[resource]);
    vec_push(&lister->profile->resources, sample);
}

static struct error *add_resources(const struct lister *lister)
{
    SCOPED(event_batch_deinit) struct event_batch scratch = {0};
    vec_for(chunk, &lister->experiment->resource_chunks) {
        const struct resource_row *rows = NULL;
        size_t count = 0;
        TRY(experiment_read_resources(lister->experiment, chunk, &scratch, &rows, &count));
        for (size_t i = 0; i < count; i++)
            add_resource_sample(lister, &rows[i]);
    }
    return NULL;
}

static struct error *tally_time(const struct lister *lister, const struct query *query, const char *name,
                                struct tally *tally)
{
    const struct metric *metric = experiment_find_metric(lister->experiment, name);
    if (query->detail != PROFILE_TASKS || !metric || strcmp(metric->unit, "ns") != 0)
        return NULL;
    return tally_metric(lister->experiment, metric, selection_of_events(lister->selection, &query->filters), tally);
}

struct error *profile_add_tasks(struct profile *profile, const struct query *query, const struct experiment *experiment,
                                const struct selection *selection, const uint64_t *by_thread)
{
    SCOPED(lister_deinit) struct lister lister = {profile, experiment, selection, by_thread};
    lister.places = xcalloc(experiment->processes.count, sizeof *lister.places);
    TRY(tally_time(&lister, query, "cpu", &lister.cpu));
    TRY(tally_time(&lister, query, "wait", &lister.wait));
    add_processes(&lister);
    add_threads(&lister);
    return query->detail == PROFILE_RESOURCES ? add_resources(&lister) : NULL;
}
