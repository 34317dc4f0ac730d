#include "query/scope.h"

enum { MAX_LISTED_NAMES = 12 };

static void list_name(struct buffer *list, size_t index, const char *name)
{
    if (index <= MAX_LISTED_NAMES)
        buffer_format(list, "%s%s", index ? ", " : "", index < MAX_LISTED_NAMES ? name : "and more");
}

static struct error *no_such(const struct experiment *experiment, const char *noun, const char *name,
                             struct buffer *known, const char *how_to_make)
{
    struct error *err = error_create("%s has no %s '%s'", experiment->path, noun, name);
    return known->size ? error_advise(err, "It has: %s.", buffer_text(known)) : error_advise(err, "%s", how_to_make);
}

/* Of marks with the same name, the first from `earliest` on counts, or else the last. */
static struct error *resolve_bound(const struct time_bound *bound, const struct experiment *experiment,
                                   uint64_t earliest, uint64_t *time)
{
    *time = bound->time;
    if (!bound->mark)
        return NULL;
    bool is_found = false;
    SCOPED(buffer_deinit) struct buffer known = {0};
    vec_for(mark, &experiment->marks) {
        list_name(&known, (size_t)(mark - experiment->marks.items), mark->name);
        if (strcmp(mark->name, bound->mark) == 0 && (!is_found || *time < earliest)) {
            *time = mark->time;
            is_found = true;
        }
    }
    return is_found ? NULL
                    : no_such(experiment, "mark", bound->mark, &known, "sonde record --help tells how to set marks.");
}

static struct error *resolve_time(const struct filters *filters, const struct experiment *experiment,
                                  struct time_range *range)
{
    *range = (struct time_range){0, TIME_NEVER};
    if (!filters->has_time)
        return NULL;
    TRY(resolve_bound(&filters->from, experiment, 0, &range->from));
    TRY(resolve_bound(&filters->to, experiment, range->from + 1, &range->to));
    if (range->from >= range->to)
        return error_create("in %s, the time range does not end after it starts: it is from %.3f s to %.3f s",
                            experiment->path, (double)range->from / SECOND, (double)range->to / SECOND);
    return NULL;
}

static struct error *add_label(struct scope *scope, const char *name, const struct experiment *experiment,
                               struct time_range bounds)
{
    const struct experiment_label *label = experiment_find_label(experiment, name);
    if (!label) {
        SCOPED(buffer_deinit) struct buffer known = {0};
        for (size_t i = 0; i < experiment->labels.count; i++)
            list_name(&known, i, experiment->labels.items[i].name);
        return no_such(experiment, "label", name, &known, "Make one with: sonde label NAME --time FROM:TO");
    }
    struct window window = {{MAX(bounds.from, label->time.from), MIN(bounds.to, label->time.to)}};
    if (window.time.from >= window.time.to)
        return NULL;
    if (label->threads.count) {
        window.members[LEVEL_THREAD] = xcalloc(experiment->threads.count, sizeof(bool));
        window.members[LEVEL_PROCESS] = xcalloc(experiment->processes.count, sizeof(bool));
        vec_for(thread, &label->threads) {
            window.members[LEVEL_THREAD][*thread] = true;
            window.members[LEVEL_PROCESS][experiment->threads.items[*thread].process] = true;
        }
    }
    vec_push(&scope->windows, window);
    return NULL;
}

static int compare_windows(const void *left, const void *right)
{
    const struct window *a = left;
    const struct window *b = right;
    return COMPARE(a->time.from, b->time.from);
}

struct error *scope_init(struct scope *scope, const struct filters *filters, const struct experiment *experiment)
{
    *scope = (struct scope){0};
    struct time_range bounds;
    TRY(resolve_time(filters, experiment, &bounds));
    if (!filters->labels.count)
        vec_push(&scope->windows, (struct window){bounds});
    vec_for(name, &filters->labels)
        TRY(add_label(scope, *name, experiment, bounds));
    vec_sort(&scope->windows, compare_windows);
    vec_for(window, &scope->windows)
        scope->hull = (struct time_range){scope->windows.items[0].time.from, MAX(scope->hull.to, window->time.to)};
    return NULL;
}

void scope_deinit(struct scope *scope)
{
    vec_for(window, &scope->windows)
        for (size_t level = 0; level < LEVEL_COUNT; level++)
            free(window->members[level]);
    vec_deinit(&scope->windows);
}

static bool is_member(const struct window *window, struct task_id task)
{
    return !window->members[task.level] || window->members[task.level][task.id];
}

bool scope_has_task(const struct scope *scope, struct task_id task)
{
    vec_for(window, &scope->windows)
        if (is_member(window, task))
            return true;
    return false;
}

bool scope_touches(const struct scope *scope, struct task_id task, struct span span)
{
    vec_for(window, &scope->windows)
        if (is_member(window, task) && span.time < window->time.to &&
            (span.time >= window->time.from || span.time + span.duration > window->time.from))
            return true;
    return false;
}

static uint64_t part_before(struct span span, uint64_t value, uint64_t time)
{
    uint64_t elapsed = time_between(span.time, time);
    if (elapsed == 0)
        return 0;
    return elapsed >= span.duration ? value : (uint64_t)((unsigned __int128)value * elapsed / span.duration);
}

uint64_t scope_part(const struct scope *scope, struct task_id task, struct span span, uint64_t value)
{
    uint64_t part = 0;
    uint64_t counted_until = 0;
    vec_for(window, &scope->windows) {
        if (!is_member(window, task) || window->time.to <= counted_until)
            continue;
        part +=
            part_before(span, value, window->time.to) - part_before(span, value, MAX(window->time.from, counted_until));
        counted_until = window->time.to;
    }
    return part;
}
