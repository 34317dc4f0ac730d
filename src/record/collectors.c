#include "record/collectors.h"

#include "os/process.h"
#include "record/heap_collector.h"
#include "record/hooked.h"
#include "record/io.h"
#include "record/lock_collector.h"

/* The most specific first. */
static struct collector *(*const MAKERS[COLLECTOR_KINDS])(const struct collector_context *context) = {
    [COLLECTOR_HEAP] = heap_collector_create,

    [COLLECTOR_LOCKS] = lock_collector_create,

    [COLLECTOR_IO] = io_collector_create,
};

struct collectors {
    struct recording *recording;
    const struct agents *agents;
    struct collector *by_kind[COLLECTOR_KINDS];
    VEC(struct process_hooks *) processes;
};

/* Calls an optional function of each collector. */
#define TELL_ALL(self, function, ...)                                 \
    for (size_t kind = 0; kind < COLLECTOR_KINDS; kind++)             \
        if ((self)->by_kind[kind] && (self)->by_kind[kind]->function) \
    (self)->by_kind[kind]->function((self)->by_kind[kind], __VA_ARGS__)

struct collectors *collectors_create(struct collector_context context, struct catalog *catalog,
                                     const struct agents *agents)
{
    struct collectors *self = NULL;
    for (size_t kind = 0; kind < COLLECTOR_KINDS; kind++) {
        if (!context.options->is_wanted[kind] || !MAKERS[kind])
            continue;
        if (!self)
            self = xmemdup(&(struct collectors){context.recording, agents}, sizeof *self);
        self->by_kind[kind] = MAKERS[kind](&context);
        for (const struct hook_spec *hook = self->by_kind[kind]->hooks; hook->symbol; hook++)
            vec_push(&catalog->hooks, *hook);
    }
    return self;
}

void collectors_destroy(struct collectors *self)
{
    for (size_t kind = 0; kind < COLLECTOR_KINDS; kind++)
        if (self->by_kind[kind])
            self->by_kind[kind]->destroy(self->by_kind[kind]);
    vec_deinit(&self->processes);
    free(self);
}

const char *collectors_default_metric(const struct collectors *self)
{
    for (size_t kind = 0; kind < COLLECTOR_KINDS; kind++)
        if (self->by_kind[kind])
            return self->by_kind[kind]->default_metric;
    return NULL;
}

/* With all that it did before the fork. */
static struct process_hooks *find_parent(struct collectors *self, pid_t pid)
{
    struct process_status status;
    if (!process_read_status(pid, 0, &status))
        return NULL;
    for (size_t i = self->processes.count; i-- > 0;) {
        struct process_hooks *parent = self->processes.items[i];
        if (parent->process.pid == status.parent) {
            process_hooks_merge(parent, self->agents, self->by_kind);
            return parent;
        }
    }
    return NULL;
}

static struct process_hooks *begin_process(struct collectors *self, struct desk *desk)
{
    struct process_hooks *hooks = desk->hooks = process_hooks_create(self->recording, desk);
    const struct process_hooks *parent = desk->is_forked ? find_parent(self, desk->pid) : NULL;
    if (parent)
        address_space_copy(&hooks->process.space, &parent->process.space, &self->recording->ingest.objects);
    else
        process_hooks_scan_mappings(hooks);
    hooks->process.parent = parent ? &parent->process : NULL;
    TELL_ALL(self, begin_process, &hooks->process, recording_now(self->recording));
    hooks->process.parent = NULL;
    vec_push(&self->processes, hooks);
    return hooks;
}

void collectors_end_thread(struct collectors *self, struct seat *seat, uint64_t time)
{
    struct thread_hooks *hooks = TAKE(seat->hooks);
    if (!hooks)
        return;
    time = MAX(time, ((struct process_hooks *)hooks->thread.process)->last_time);
    TELL_ALL(self, end_thread, &hooks->thread, time);
    thread_hooks_destroy(hooks);
}

static void end_process(struct collectors *self, struct process_hooks *hooks)
{
    pid_t pid = hooks->process.pid;
    uint64_t time = recording_now(self->recording);
    tasks_recall_thread(&self->recording->tasks, pid, pid, &time);
    enum process_end how = hooks->desk->was_replaced ? PROCESS_REPLACED
                           : process_is_running(pid) ? PROCESS_RUNS_ON
                                                     : PROCESS_ENDED;
    TELL_ALL(self, end_process, &hooks->process, how, MAX(time, hooks->last_time));
    for (size_t i = self->processes.count; i-- > 0;)
        if (self->processes.items[i] == hooks)
            vec_swap_remove(&self->processes, i);
    hooks->desk->hooks = NULL;
    process_hooks_destroy(hooks);
}

size_t collectors_take(struct collectors *self, struct desk *desk, enum desk_moment moment)
{
    bool is_new = !desk->hooks;
    struct process_hooks *hooks = is_new ? begin_process(self, desk) : desk->hooks;
    if (moment == DESK_IS_EMPTY) {
        end_process(self, hooks);
        return 0;
    }
    size_t units = process_hooks_merge(hooks, self->agents, self->by_kind);
    if (moment == DESK_OBJECTS_CHANGE && !is_new)
        process_hooks_scan_mappings(hooks);
    return units;
}

void collectors_flush(struct collectors *self, uint64_t now)
{
    TELL_ALL(self, flush, now);
}

void collectors_set_paused(struct collectors *self, bool paused, uint64_t now)
{
    TELL_ALL(self, set_paused, paused, now);
}

void collectors_finish(struct collectors *self, uint64_t now)
{
    TELL_ALL(self, finish, now);
}
