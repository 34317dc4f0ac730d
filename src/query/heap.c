#include "query/heap.h"

#include "os/file.h"
#include "query/frames.h"

/* One heap's course through the slices. */
struct course {
    uint64_t bytes;
    uint64_t highest; /* in the current slice */
    size_t slice;
};

struct gatherer {
    struct profile *profile;
    const struct experiment *experiment;
    const struct selection *selection;
    enum event_kind holding;
    struct heap_amount *held; /* by stack */
    bool *has_peak;           /* by process */
    VEC(struct course) courses;
    struct id_map frame_by_level;
    struct buffer scratch;
};

static void gatherer_deinit(struct gatherer *self)
{
    free(self->held);
    free(self->has_peak);
    vec_deinit(&self->courses);
    id_map_deinit(&self->frame_by_level);
    buffer_deinit(&self->scratch);
}

void heap_stats_deinit(struct heap_stats *stats)
{
    vec_for(holder, &stats->holders)
        vec_deinit(&holder->frames);
    vec_deinit(&stats->holders);
    vec_deinit(&stats->frames);
    id_map_deinit(&stats->frame_by_key);
    id_map_deinit(&stats->holder_by_key);
}

uint64_t heap_lifetime_class_limit(size_t index)
{
    static const uint64_t LIMITS[HEAP_LIFETIME_CLASSES] = {
        10 * MICROSECOND, 100 * MICROSECOND, MILLISECOND,  10 * MILLISECOND, 100 * MILLISECOND,
        SECOND,           10 * SECOND,       100 * SECOND, TIME_NEVER,
    };
    return LIMITS[index];
}

static size_t lifetime_class(uint64_t lifetime)
{
    size_t index = 0;
    while (index + 1 < HEAP_LIFETIME_CLASSES && lifetime >= heap_lifetime_class_limit(index))
        index++;
    return index;
}

static size_t size_class(uint64_t size)
{
    return size <= heap_size_class_limit(0) ? 0 : (size_t)(64 - 4 - __builtin_clzll(size - 1));
}

static void add_amount(struct heap_amount *sum, struct heap_amount amount)
{
    sum->blocks += amount.blocks;
    sum->bytes += amount.bytes;
}

static bool is_chosen(const struct selection *selection, uint32_t thread, uint32_t stack)
{
    return selection->threads[thread] && (!selection->stacks || selection->stacks[stack]);
}

static bool is_in_scope(const struct selection *selection, uint32_t thread, uint64_t time)
{
    return scope_touches(&selection->scope, (struct task_id){LEVEL_THREAD, thread}, (struct span){time});
}

static void move_to_slice(struct heap_stats *stats, struct course *course, size_t slice)
{
    for (; course->slice < slice; course->slice++) {
        stats->slices[course->slice] += course->highest;
        course->highest = course->bytes;
    }
}

static void follow_course(struct gatherer *self, const struct heap_change *change, uint64_t bytes)
{
    struct heap_stats *stats = &self->profile->heap;
    if (change->heap >= self->courses.count)
        vec_resize(&self->courses, change->heap + 1);
    struct course *course = &self->courses.items[change->heap];
    uint64_t elapsed = time_between(stats->start, change->time);
    if (elapsed >= (course->slice + 1) * stats->slice_length)
        move_to_slice(stats, course, MIN(elapsed / stats->slice_length, HEAP_SLICES));
    course->bytes += change->fate == BLOCK_ALLOCATED ? bytes : -bytes;
    if (course->bytes > course->highest || change->time < stats->start)
        course->highest = course->bytes;
}

static void on_change(void *context, const struct heap_change *change)
{
    struct gatherer *self = context;
    struct heap_stats *stats = &self->profile->heap;
    struct heap_amount amount = {change->count, change->count * change->size};
    if (!is_chosen(self->selection, change->thread, change->stack) ||
        !scope_has_task(&self->selection->scope, (struct task_id){LEVEL_THREAD, change->thread}))
        return;
    follow_course(self, change, amount.bytes);
    if (change->fate == BLOCK_ALLOCATED || !is_in_scope(self->selection, change->thread, change->born))
        return;
    add_amount(&stats->allocated, amount);
    add_amount(&stats->by_size[size_class(change->size)], amount);
    add_amount(change->fate == BLOCK_FREED ? &stats->by_lifetime[lifetime_class(change->time - change->born)]
                                           : &stats->never_freed,
               amount);
}

static void on_event(void *context, enum event_kind kind, const struct event *event)
{
    struct gatherer *self = context;
    struct heap_stats *stats = &self->profile->heap;
    struct heap_amount amount = {event->values[HEAP_VALUE_BLOCKS], event->values[HEAP_VALUE_BYTES]};
    if (!is_chosen(self->selection, event->thread, event->stack) ||
        !is_in_scope(self->selection, event->thread, event->time))
        return;
    if (kind == self->holding)
        add_amount(&self->held[event->stack], amount);
    if (kind != EVENT_HELD_AT_PEAK) {
        add_amount(kind == EVENT_LEAKED ? &stats->leaked : &stats->kept_by_runtime, amount);
        return;
    }
    bool *has_peak = &self->has_peak[self->experiment->threads.items[event->thread].process];
    add_amount(&stats->peak, amount);
    stats->peak_time = event->time;
    stats->peak_count += !*has_peak;
    *has_peak = true;
}

static uint32_t intern_frame(struct gatherer *self, uint32_t frame, uint32_t level)
{
    uint32_t id = id_map_get(&self->frame_by_level, id_pair(frame, level));
    if (id != ID_NONE)
        return id;
    const struct experiment *experiment = self->experiment;
    struct profile *profile = self->profile;
    struct function_identity identity = frame_level_function(experiment, frame, level, &self->scratch);
    struct heap_frame named = {profile_keep(profile, identity.name)};
    if (identity.object_kind != OBJECT_MARKER)
        named.object = profile_keep(profile, path_base_name(identity.object_path));
    const struct experiment_frame *row = &experiment->frames.items[frame];
    const struct name_row *name = row->name_count ? &experiment->names.items[row->first_name + level] : NULL;
    if (name && name->file) {
        named.file = profile_keep(profile, path_base_name(experiment->strings.items[name->file]));
        named.line = name->line;
    }
    /* Equal texts of a profile have one address. */
    const uint64_t words[] = {(uintptr_t)named.function, (uintptr_t)named.object, (uintptr_t)named.file, named.line};
    uint32_t key = string_pool_intern(&profile->strings, (struct bytes){(const uint8_t *)words, sizeof words});
    id = id_map_intern(&profile->heap.frame_by_key, key, (uint32_t)profile->heap.frames.count);
    if (id == profile->heap.frames.count)
        vec_push(&profile->heap.frames, named);
    id_map_set(&self->frame_by_level, id_pair(frame, level), id);
    return id;
}

static void add_holder(struct gatherer *self, uint32_t stack, struct heap_amount amount)
{
    const struct experiment *experiment = self->experiment;
    struct heap_stats *stats = &self->profile->heap;
    struct heap_holder holder = {0};
    for (; stack; stack = experiment->stacks.items[stack].parent) {
        uint32_t frame = experiment->stacks.items[stack].frame;
        if (self->selection->hidden_objects[experiment->frames.items[frame].object])
            continue;
        for (uint32_t level = frame_level_count(experiment, frame); level-- > 0;) {
            uint32_t id = intern_frame(self, frame, level);
            vec_push(&holder.frames, id);
        }
    }
    if (!holder.frames.count) {
        uint32_t unknown = intern_frame(self, 0, 0);
        vec_push(&holder.frames, unknown);
    }
    struct bytes path = {(const uint8_t *)holder.frames.items, holder.frames.count * sizeof(uint32_t)};
    uint32_t id = id_map_intern(&stats->holder_by_key, string_pool_intern(&self->profile->strings, path),
                                (uint32_t)stats->holders.count);
    if (id == stats->holders.count)
        vec_push(&stats->holders, holder);
    else
        vec_deinit(&holder.frames);
    add_amount(&stats->holders.items[id].amount, amount);
}

struct error *heap_add(struct profile *profile, const struct experiment *experiment, const struct selection *selection,
                       enum event_kind holding)
{
    struct heap_stats *stats = &profile->heap;
    struct time_range range = selection->scope.hull;
    if (!stats->slice_length) {
        stats->start = range.from;
        stats->slice_length = time_between(range.from, MIN(range.to, experiment->duration)) / HEAP_SLICES + 1;
    }
    SCOPED(gatherer_deinit) struct gatherer self = {profile, experiment, selection, holding};
    self.held = xcalloc(experiment->stacks.count, sizeof *self.held);
    self.has_peak = xcalloc(experiment->processes.count, sizeof *self.has_peak);
    struct heap_listener listener = {{&self, on_event}, holding == EVENT_LEAKED ? NULL : on_change};
    TRY(heap_replay(experiment, range, &listener));
    vec_for(course, &self.courses)
        move_to_slice(stats, course, HEAP_SLICES);
    for (uint32_t stack = 0; stack < experiment->stacks.count; stack++)
        if (self.held[stack].blocks)
            add_holder(&self, stack, self.held[stack]);
    return NULL;
}

struct error *heap_check_presence(const struct experiment *experiment)
{
    if (heap_was_recorded(experiment))
        return NULL;
    return error_advise(error_create("%s holds no allocations", experiment->path), "Record with --heap.");
}
