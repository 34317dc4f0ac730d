#include "query/locks.h"

#include <inttypes.h>

#include "os/file.h"
#include "query/frames.h"

/* What one stack has to do with one lock. */
struct share {
    uint32_t lock;
    uint32_t stack;
    uint64_t waited;
    uint64_t blamed;
};

struct gatherer {
    struct profile *profile;
    const struct experiment *experiment;
    const struct selection *selection;
    struct id_map lock_by_row;
    struct id_map lock_by_place;
    struct id_map site_by_stack;
    VEC(struct lock_site) sites;
    struct id_map share_by_key;
    VEC(struct share) shares;
    struct id_map deadlock_by_number;
    struct buffer scratch;
};

static void gatherer_deinit(struct gatherer *self)
{
    id_map_deinit(&self->lock_by_row);
    id_map_deinit(&self->lock_by_place);
    id_map_deinit(&self->site_by_stack);
    vec_deinit(&self->sites);
    id_map_deinit(&self->share_by_key);
    vec_deinit(&self->shares);
    id_map_deinit(&self->deadlock_by_number);
    buffer_deinit(&self->scratch);
}

void lock_stats_deinit(struct lock_stats *stats)
{
    vec_for(lock, &stats->locks) {
        vec_deinit(&lock->waiters);
        vec_deinit(&lock->holders);
    }
    vec_deinit(&stats->locks);
    vec_deinit(&stats->frames);
    vec_deinit(&stats->deadlocks);
    vec_deinit(&stats->parts);
}

bool locks_were_recorded(const struct experiment *experiment)
{
    return experiment_find_metric(experiment, "lock-wait");
}

struct error *locks_check_presence(const struct experiment *experiment)
{
    if (locks_were_recorded(experiment))
        return NULL;
    return error_advise(error_create("%s has no locks", experiment->path), "Record with --locks.");
}

static bool is_wrapper(const struct lock_frame *frame)
{
    static const char *const PREFIXES[] = {
        "std::",        "__gthread_", "__glibcxx_",  "__libcpp_", "mtx_",          "cnd_",
        "thrd_",        "__mtx_",     "__cnd_",      "__thrd_",   "pthread_cond_", "pthread_mutex_",
        "pthread_join", "__pthread_", "___pthread_", "__lll_",    "__futex_",      "start_thread"};
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++)
        if (strncmp(frame->function, PREFIXES[i], strlen(PREFIXES[i])) == 0)
            return true;
    return !frame->object || strncmp(frame->object, "libstdc++.", strlen("libstdc++.")) == 0 ||
           strncmp(frame->object, "libc.", strlen("libc.")) == 0;
}

static void add_frames(struct gatherer *self, uint32_t frame)
{
    const struct experiment *experiment = self->experiment;
    const struct experiment_frame *row = &experiment->frames.items[frame];
    for (uint32_t level = frame_level_count(experiment, frame); level-- > 0;) {
        struct function_identity identity = frame_level_function(experiment, frame, level, &self->scratch);
        struct lock_frame added = {profile_keep(self->profile, identity.name)};
        if (identity.object_kind != OBJECT_MARKER)
            added.object = profile_keep(self->profile, path_base_name(identity.object_path));
        const struct name_row *name = row->name_count ? &experiment->names.items[row->first_name + level] : NULL;
        if (name && name->file) {
            added.file = profile_keep(self->profile, path_base_name(experiment->strings.items[name->file]));
            added.line = name->line;
        }
        vec_push(&self->profile->locks.frames, added);
    }
}

static struct lock_site site_of(struct gatherer *self, uint32_t stack)
{
    uint32_t index = id_map_intern(&self->site_by_stack, stack, (uint32_t)self->sites.count);
    if (index < self->sites.count)
        return self->sites.items[index];
    const struct experiment *experiment = self->experiment;
    struct lock_stats *stats = &self->profile->locks;
    struct lock_site site = {(uint32_t)stats->frames.count};
    for (; stack; stack = experiment->stacks.items[stack].parent) {
        uint32_t frame = experiment->stacks.items[stack].frame;
        if (!self->selection->hidden_objects[experiment->frames.items[frame].object])
            add_frames(self, frame);
    }
    if (stats->frames.count == site.first)
        vec_push(&stats->frames, (struct lock_frame){MARKER_HIDDEN});
    site.count = (uint32_t)stats->frames.count - site.first;
    site.own = site.first;
    for (uint32_t i = site.first + site.count; i-- > site.first;) {
        if (!is_wrapper(&stats->frames.items[i])) {
            site.own = i;
            site.last_own = MAX(site.last_own, i);
        }
    }
    vec_push(&self->sites, site);
    return site;
}

static uint32_t add_lock(struct gatherer *self, const struct lock_row *row)
{
    struct lock_stats *stats = &self->profile->locks;
    struct profile_lock lock = {0,
                                row->kind,
                                NULL,
                                row->address,
                                self->experiment->processes.items[row->process].pid,
                                site_of(self, row->stack)};
    uint32_t index = (uint32_t)stats->locks.count;
    if (row->symbol.size) {
        lock.symbol = profile_keep(self->profile, (const char *)row->symbol.data);
    } else if (!lock_kind_has_holder(row->kind)) {
        const struct lock_frame *frame = &stats->frames.items[lock.first_use.own];
        SCOPED_FREE char *place =
            xformat("%" PRIu32 " %" PRIu32 " %" PRIu32 " %s", row->process, row->kind, frame->line, frame->function);
        index =
            id_map_intern(&self->lock_by_place, string_pool_intern(&self->profile->strings, text_bytes(place)), index);
    }
    if (index == stats->locks.count)
        vec_push(&stats->locks, lock);
    if (stats->locks.items[index].count++)
        stats->locks.items[index].address = 0;
    return index;
}

static uint32_t lock_of(struct gatherer *self, uint32_t id)
{
    if (id_map_get(&self->lock_by_row, id) == ID_NONE)
        id_map_set(&self->lock_by_row, id, add_lock(self, &self->experiment->locks.items[id]));
    return id_map_get(&self->lock_by_row, id);
}

static bool is_chosen(const struct selection *selection, uint32_t thread, uint32_t stack)
{
    return selection->threads[thread] && (!selection->stacks || selection->stacks[stack]) &&
           scope_has_task(&selection->scope, (struct task_id){LEVEL_THREAD, thread});
}

static void add_wait_or_blame(struct gatherer *self, uint32_t kind, const struct event *event)
{
    const struct scope *scope = &self->selection->scope;
    struct task_id thread = {LEVEL_THREAD, event->thread};
    struct span span = {event->time, event->duration};
    if (event->key >= self->experiment->locks.count || !is_chosen(self->selection, event->thread, event->stack) ||
        !scope_touches(scope, thread, span))
        return;
    uint32_t index = lock_of(self, (uint32_t)event->key);
    uint32_t share = id_map_intern(&self->share_by_key, id_pair(index, event->stack), (uint32_t)self->shares.count);
    if (share == self->shares.count)
        vec_push(&self->shares, (struct share){index, event->stack});
    uint64_t time = scope_part(scope, thread, span, event->values[0]);
    if (kind == EVENT_LOCK_BLAME) {
        self->shares.items[share].blamed += time;
        return;
    }
    struct profile_lock *lock = &self->profile->locks.locks.items[index];
    self->shares.items[share].waited += time;
    lock->wait += time;
    lock->waits += scope_part(scope, thread, span, event->values[1]);
    lock->longest = MAX(lock->longest, event->values[2]);
}

static void add_to_party(const struct lock_stats *stats, party_list *parties, struct lock_site site, uint64_t time)
{
    /* The names are interned. */
    const char *function = stats->frames.items[site.own].function;
    vec_for(party, parties) {
        if (stats->frames.items[party->site.own].function != function)
            continue;
        *party = time > party->site_time ? (struct lock_party){site, time, party->time} : *party;
        party->time += time;
        return;
    }
    if (time)
        vec_push(parties, (struct lock_party){site, time, time});
}

static int compare_parties(const void *left, const void *right)
{
    const struct lock_party *a = left;
    const struct lock_party *b = right;
    return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(a->site.first, b->site.first);
}

static void form_parties(struct gatherer *self)
{
    struct lock_stats *stats = &self->profile->locks;
    vec_for(share, &self->shares) {
        struct lock_site site = site_of(self, share->stack);
        add_to_party(stats, &stats->locks.items[share->lock].waiters, site, share->waited);
        add_to_party(stats, &stats->locks.items[share->lock].holders, site, share->blamed);
    }
    vec_for(lock, &stats->locks) {
        vec_sort(&lock->waiters, compare_parties);
        vec_sort(&lock->holders, compare_parties);
    }
}

/* The rows of each deadlock start at its place in `deadlock_by_number`. */
static void add_deadlock(struct gatherer *self, const struct event *event)
{
    const struct experiment *experiment = self->experiment;
    struct lock_stats *stats = &self->profile->locks;
    uint32_t first = id_map_get(&self->deadlock_by_number, event->key);
    id_map_remove(&self->deadlock_by_number, event->key);
    struct deadlock deadlock = {(uint32_t)event->key, .time = event->time, .first_part = (uint32_t)stats->parts.count};
    bool is_selected = false;
    for (size_t i = first; i < experiment->deadlocks.count && experiment->deadlocks.items[i].number == event->key;
         i++) {
        const struct deadlock_row *row = &experiment->deadlocks.items[i];
        const struct experiment_thread *thread = &experiment->threads.items[row->thread];
        struct deadlock_part part = {row->role, thread->tid, profile_keep(self->profile, thread->name),
                                     lock_of(self, row->lock), site_of(self, row->stack)};
        vec_push(&stats->parts, part);
        deadlock.part_count++;
        deadlock.is_actual |= row->role == DEADLOCK_WAITS;
        deadlock.pid = stats->locks.items[part.lock].pid;
        is_selected |= is_chosen(self->selection, row->thread, row->stack) &&
                       scope_touches(&self->selection->scope, (struct task_id){LEVEL_THREAD, row->thread},
                                     (struct span){event->time});
    }
    if (is_selected)
        vec_push(&stats->deadlocks, deadlock);
}

struct error *locks_add(struct profile *profile, const struct experiment *experiment, const struct selection *selection)
{
    SCOPED(gatherer_deinit) struct gatherer self = {profile, experiment, selection};
    for (uint32_t i = 0; i < experiment->deadlocks.count; i++)
        id_map_intern(&self.deadlock_by_number, experiment->deadlocks.items[i].number, i);
    SCOPED(event_batch_deinit) struct event_batch batch = {0};
    vec_for(chunk, &experiment->event_chunks) {
        uint32_t kind = chunk->header.subkind;
        if (kind < EVENT_LOCK_CONTENTION || kind > EVENT_DEADLOCK)
            continue;
        TRY(experiment_read_events(experiment, chunk, &batch));
        for (const struct event *event = batch.events; event < batch.events + batch.count; event++)
            if (kind == EVENT_DEADLOCK)
                add_deadlock(&self, event);
            else
                add_wait_or_blame(&self, kind, event);
    }
    form_parties(&self);
    return NULL;
}
