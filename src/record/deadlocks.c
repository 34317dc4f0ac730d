/* Finds threads that wait for one another in a circle, and writes those and the cycles of the lock order. */
#include "record/lock_state.h"

/* A mutex that its holder locks again may be one that another thread is about to release. */
#define SHORTEST_HANG (200 * MILLISECOND)
/* By then, a cycle that has come true has been found as such. */
#define SETTLING_TIME (2 * SECOND)
enum { MAX_TOLD = 4 };

struct hang_search {
    struct lock_process *process;
    uint64_t time;
    VEC(struct lock_thread *) stuck;
    VEC(struct lock_thread *) path;
};

void deadlocks_note_order(struct lock_process *process, struct lock_thread *thread, const struct hook_event *event,
                          const struct lock_use *uses, size_t count)
{
    struct order_hold holds[1 + MAX_HELD_LOCKS];
    size_t kept = 0;
    if (count < 2)
        return;
    for (size_t i = 0; i < count; i++) {
        if (i && uses[i].flags & LOCK_IS_NESTED)
            continue;
        uint32_t stack = i ? lock_hold_stack(process, thread, &uses[i]) : event->stack;
        holds[kept++] = (struct order_hold){lock_find(process, &uses[i], stack)->number, stack,
                                            (uses[i].flags & LOCK_IS_SHARED) != 0};
    }
    struct order_step step = {event->time, thread->number, thread->hooked->row, holds[0],
                              .hold_count = (uint32_t)kept - 1};
    if (lock_order_add(&process->order, step, holds + 1))
        for (size_t i = 0; i < kept; i++)
            process->locks.items[holds[i].lock]->is_ordered = true;
}

void deadlock_begin(struct lock_process *process)
{
    process->collector->deadlock_count++;
}

void deadlock_write_part(struct lock_process *process, enum deadlock_role role, struct holder holder, struct lock *lock)
{
    writer_add_deadlock(lock_writer(process),
                        (struct deadlock_row){process->collector->deadlock_count, role, holder.thread,
                                              lock_row(process, lock), holder.stack});
}

void deadlock_write_event(struct lock_process *process, uint64_t time, struct holder asker)
{
    writer_add_event(
        lock_writer(process), EVENT_DEADLOCK,
        &(struct event){time, 0, asker.thread, asker.stack, .values = {1}, .key = process->collector->deadlock_count});
}

static void write_potential(void *context, const struct lock_order *order, const uint32_t *steps, size_t count)
{
    struct lock_process *process = context;
    struct lock **locks = process->locks.items;
    const struct order_step *latest = &order->steps.items[steps[0]];
    deadlock_begin(process);
    for (size_t i = 0; i < count; i++) {
        const struct order_step *step = &order->steps.items[steps[i]];
        const struct order_hold *holds = order->holds.items + step->first_hold;
        for (const struct order_hold *hold = holds; hold < holds + step->hold_count; hold++)
            deadlock_write_part(process, DEADLOCK_HOLDS, (struct holder){step->thread_row, hold->stack},
                                locks[hold->lock]);
        deadlock_write_part(process, DEADLOCK_MAY_WAIT, (struct holder){step->thread_row, step->wanted.stack},
                            locks[step->wanted.lock]);
        latest = step->time > latest->time ? step : latest;
    }
    deadlock_write_event(process, latest->time, (struct holder){latest->thread_row, latest->wanted.stack});
}

void deadlocks_find_potential(struct lock_process *process, uint64_t time, bool is_last)
{
    if (!is_last && time < process->next_search)
        return;
    uint64_t start = time_now();
    lock_order_search(&process->order, is_last ? TIME_NEVER : time_between(SETTLING_TIME, time),
                      (struct order_listener){process, write_potential});
    /* It may take a fiftieth of the time. */
    process->next_search = time + 50 * (time_now() - start);
    if (is_last && process->order.is_partial)
        notices_warn(
            &process->collector->context.recording->ingest.notices,
            "process %d takes locks in too many orders to check them all, so potential deadlocks may be missing",
            process->hooked->pid);
}

/* A thread's holds cannot change while it waits. */
static bool is_stuck(const struct lock_thread *thread, uint64_t time)
{
    const struct lock_wait *wait = &thread->wait;
    return wait->lock && (lock_kind_has_holder(wait->lock->kind) || wait->lock->kind == LOCK_JOIN) &&
           !(wait->use.flags & LOCK_IS_TIMED) && !wait->is_deadlocked && wait->start + SHORTEST_HANG <= time &&
           __atomic_load_n(&hooked_seat(thread->hooked)->locks.awaited, __ATOMIC_ACQUIRE) == wait->awaited;
}

static bool holds_up(const struct lock_thread *other, const struct lock_wait *wait)
{
    if (wait->lock->kind == LOCK_JOIN)
        return hooked_seat(other->hooked)->thread_base == wait->use.address;
    bool is_reader = wait->use.flags & LOCK_IS_SHARED;
    /* A reader waits for other readers only behind a writer. */
    if (is_reader && other->wait.lock == wait->lock && !(other->wait.use.flags & LOCK_IS_SHARED))
        return true;
    struct lock_use held[MAX_HELD_LOCKS];
    for (size_t i = lock_thread_read_held(other, held); i-- > 0;)
        if (held[i].address == wait->use.address && !(is_reader && held[i].flags & LOCK_IS_SHARED))
            return true;
    return false;
}

/* Returns where in the path a circle starts, or ID_NONE. It recurses once for each thread that is stuck, at most. */
static uint32_t follow(struct hang_search *search, struct lock_thread *thread) /* NOLINT(misc-no-recursion) */
{
    for (uint32_t i = 0; i < search->path.count; i++)
        if (search->path.items[i] == thread)
            return i;
    if (thread->visit == search->process->visit)
        return ID_NONE;
    thread->visit = search->process->visit;
    vec_push(&search->path, thread);
    vec_for(other, &search->stuck) {
        uint32_t start = holds_up(*other, &thread->wait) ? follow(search, *other) : ID_NONE;
        if (start != ID_NONE)
            return start;
    }
    search->path.count--;
    return ID_NONE;
}

static void write_actual(struct lock_process *process, struct lock_thread *const *threads, size_t count)
{
    const struct lock_thread *latest = threads[0];
    deadlock_begin(process);
    for (size_t i = 0; i < count; i++) {
        struct lock_thread *thread = threads[i];
        struct lock_use held[MAX_HELD_LOCKS];
        for (size_t at = 0, held_count = lock_thread_read_held(thread, held); at < held_count; at++) {
            uint32_t stack = lock_hold_stack(process, thread, &held[at]);
            struct lock *lock = lock_find(process, &held[at], stack);
            deadlock_write_part(process, DEADLOCK_HOLDS, (struct holder){thread->hooked->row, stack}, lock);
            lock_order_settle(&process->order, lock->number, thread->wait.lock->number);
            lock->is_ordered = thread->wait.lock->is_ordered = true;
        }
        deadlock_write_part(process, DEADLOCK_WAITS, (struct holder){thread->hooked->row, thread->wait.stack},
                            thread->wait.lock);
        thread->wait.is_deadlocked = true;
        latest = thread->wait.start > latest->wait.start ? thread : latest;
    }
    deadlock_write_event(process, latest->wait.start, (struct holder){latest->hooked->row, latest->wait.stack});
}

void deadlock_tell(struct lock_process *process, size_t count)
{
    struct lock_collector *collector = process->collector;
    const struct collector_context *context = &collector->context;
    if (++collector->told_count > MAX_TOLD)
        return;
    context->tell(error_create("deadlock in process %d: %s", process->hooked->pid,
                               count == 1 ? "a thread waits for itself" : "threads wait for one another"));
    /* A failure is the next flush's to report. */
    SCOPED(error_release) struct error *err = ingest_flush(&context->recording->ingest);
    const struct output *output = writer_output(lock_writer(process));
    if (!err && output->is_regular && context->options->show_deadlock)
        context->options->show_deadlock(output->path, collector->deadlock_count);
}

void deadlocks_find_actual(struct lock_process *process, uint64_t time, bool tells)
{
    struct hang_search search = {process, time};
    vec_for(thread, &process->threads)
        if (is_stuck(*thread, time))
            vec_push(&search.stuck, *thread);
    process->visit++;
    vec_for(thread, &search.stuck) {
        search.path.count = 0;
        uint32_t start = follow(&search, *thread);
        if (start == ID_NONE)
            continue;
        write_actual(process, search.path.items + start, search.path.count - start);
        if (tells)
            deadlock_tell(process, search.path.count - start);
    }
    vec_deinit(&search.stuck);
    vec_deinit(&search.path);
}
