#include "query/selector.h"

#include "os/file.h"
#include "query/frames.h"

void selector_init(struct selector *selector, const struct filters *filters)
{
    *selector = (struct selector){filters, xcalloc(filters->terms.count + 1, sizeof *selector->searches)};
    for (size_t i = 0; i < filters->terms.count; i++)
        selector->searches[i].pattern = filters->terms.items[i].pattern;
}

void selector_deinit(struct selector *selector)
{
    for (size_t i = 0; i < selector->filters->terms.count; i++)
        search_deinit(&selector->searches[i]);
    free(selector->searches);
}

void selection_deinit(struct selection *selection)
{
    free(selection->processes);
    free(selection->threads);
    free(selection->frames);
    free(selection->stacks);
    free(selection->hidden_objects);
    scope_deinit(&selection->scope);
}

/* Each of these sets the flags of the rows that the search matches. */

static void mark_processes(struct search *search, const struct experiment *experiment, bool *flags)
{
    for (size_t i = 1; i < experiment->processes.count; i++) {
        const struct experiment_process *process = &experiment->processes.items[i];
        uint32_t id = process->program;
        do {
            const struct experiment_program *program = &experiment->programs.items[id];
            flags[i] |= search_try_task(search, process->pid, program->name);
            /* The kernel keeps only 15 bytes of a name, so the first argument counts too. */
            if (program->arguments.size)
                flags[i] |=
                    search_try_task(search, process->pid, path_base_name((const char *)program->arguments.data));
            id = process->has_execed ? program->previous : 0;
        } while (id);
    }
}

static void mark_threads(struct search *search, const struct experiment *experiment, bool *flags)
{
    for (size_t i = 1; i < experiment->threads.count; i++)
        flags[i] |= search_try_task(search, experiment->threads.items[i].tid, experiment->threads.items[i].name);
}

static void mark_objects(struct search *search, const struct experiment *experiment, bool *flags)
{
    for (size_t i = 1; i < experiment->objects.count; i++)
        flags[i] |= search_try_object(search, experiment->objects.items[i].path);
}

static void mark_frames(struct search *search, const struct experiment *experiment, bool *flags)
{
    SCOPED(id_map_deinit) struct id_map verdicts = {0};
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    for (uint32_t frame = 0; frame < experiment->frames.count; frame++) {
        for (uint32_t level = 0; level < frame_level_count(experiment, frame); level++) {
            uint64_t key = frame_level_key(experiment, frame, level);
            uint32_t verdict = id_map_get(&verdicts, key);
            if (verdict == ID_NONE) {
                struct function_identity function = frame_level_function(experiment, frame, level, &scratch);
                verdict = search_try_function(search, function.name, function.object_path, function.object_kind);
                id_map_set(&verdicts, key, verdict);
            }
            flags[frame] |= verdict != 0;
        }
    }
}

static const struct {
    const char *noun;
    void (*mark)(struct search *search, const struct experiment *experiment, bool *flags);
} KINDS[TERM_KIND_COUNT] = {
    [TERM_PROCESS] = {"process", mark_processes},
    [TERM_THREAD] = {"thread", mark_threads},
    [TERM_FOCUS] = {"function", mark_frames},
    [TERM_HIDE] = {"object", mark_objects},
};

/* A flag for each of `count` rows. If there is no term of that kind, they all have the value `otherwise`. */
static bool *mark(struct selector *selector, enum term_kind kind, const struct experiment *experiment, size_t count,
                  bool otherwise)
{
    bool *flags = xcalloc(count, sizeof *flags);
    if (!filters_have_term(selector->filters, kind))
        memset(flags, otherwise, count);
    for (size_t i = 0; i < selector->filters->terms.count; i++)
        if (selector->filters->terms.items[i].kind == kind)
            KINDS[kind].mark(&selector->searches[i], experiment, flags);
    return flags;
}

static bool *select_stacks(const struct experiment *experiment, const bool *frames)
{
    bool *stacks = xcalloc(experiment->stacks.count, sizeof *stacks);
    for (size_t i = 0; i < experiment->stacks.count; i++) {
        const struct stack_row *stack = &experiment->stacks.items[i];
        stacks[i] = frames[stack->frame] || (stack->parent && stacks[stack->parent]);
    }
    return stacks;
}

struct error *selector_apply(struct selector *selector, const struct experiment *experiment,
                             struct selection *selection)
{
    *selection = (struct selection){
        .processes = mark(selector, TERM_PROCESS, experiment, experiment->processes.count, true),
        .threads = mark(selector, TERM_THREAD, experiment, experiment->threads.count, true),
        .hidden_objects = mark(selector, TERM_HIDE, experiment, experiment->objects.count, false),
    };
    if (filters_have_term(selector->filters, TERM_FOCUS)) {
        selection->frames = mark(selector, TERM_FOCUS, experiment, experiment->frames.count, true);
        selection->stacks = select_stacks(experiment, selection->frames);
    }
    TRY(scope_init(&selection->scope, selector->filters, experiment));
    for (uint32_t i = 0; i < experiment->threads.count; i++)
        selection->threads[i] &= selection->processes[experiment->threads.items[i].process] &&
                                 scope_has_task(&selection->scope, (struct task_id){LEVEL_THREAD, i});

    if (filters_have_term(selector->filters, TERM_THREAD) || selector->filters->labels.count) {
        memset(selection->processes, false, experiment->processes.count);
        for (size_t i = 0; i < experiment->threads.count; i++)
            selection->processes[experiment->threads.items[i].process] |= selection->threads[i];
    }
    return NULL;
}

struct error *selector_check(const struct selector *selector, struct profile *profile)
{
    const struct filters *filters = selector->filters;
    bool has_matched[TERM_KIND_COUNT] = {0};
    for (size_t i = 0; i < filters->terms.count; i++)
        has_matched[filters->terms.items[i].kind] |= selector->searches[i].has_matched;

    for (size_t i = 0; i < filters->terms.count; i++) {
        enum term_kind kind = filters->terms.items[i].kind;
        if (selector->searches[i].has_matched)
            continue;
        SCOPED(error_release) struct error *err = search_failure(&selector->searches[i], KINDS[kind].noun);
        if (!has_matched[kind] || !profile)
            return TAKE(err);
        profile_warn(profile, "%s", error_message(err));
    }
    return NULL;
}
