#include "record/lock_collector.h"

#include "record/lock_state.h"

/* The end of a wait may still be on its way. */
#define FLUSH_LAG (10 * MILLISECOND)

enum { READ = LOCK_RWLOCK | LOCK_IS_SHARED };

/* The other functions of C11, and the first version of condition variables, call these. */
static const struct hook_spec HOOKS[] = {
    {"pthread_mutex_lock", ROUTINE_LOCK, LOCK_MUTEX},
    {"pthread_mutex_trylock", ROUTINE_LOCK, LOCK_MUTEX | LOCK_IS_TRY},
    {"pthread_mutex_timedlock", ROUTINE_LOCK, LOCK_MUTEX | LOCK_IS_TIMED},
    {"pthread_mutex_clocklock", ROUTINE_LOCK, LOCK_MUTEX | LOCK_IS_TIMED},
    {"mtx_lock", ROUTINE_LOCK, LOCK_MUTEX | LOCK_IS_WRAPPER},
    {"pthread_mutex_unlock", ROUTINE_UNLOCK, LOCK_MUTEX},
    {"pthread_mutex_init", ROUTINE_LOCK_FORGET, LOCK_MUTEX},
    {"pthread_mutex_destroy", ROUTINE_LOCK_FORGET, LOCK_MUTEX},

    {"pthread_rwlock_rdlock", ROUTINE_LOCK, READ},
    {"pthread_rwlock_tryrdlock", ROUTINE_LOCK, READ | LOCK_IS_TRY},
    {"pthread_rwlock_timedrdlock", ROUTINE_LOCK, READ | LOCK_IS_TIMED},
    {"pthread_rwlock_clockrdlock", ROUTINE_LOCK, READ | LOCK_IS_TIMED},
    {"pthread_rwlock_wrlock", ROUTINE_LOCK, LOCK_RWLOCK},
    {"pthread_rwlock_trywrlock", ROUTINE_LOCK, LOCK_RWLOCK | LOCK_IS_TRY},
    {"pthread_rwlock_timedwrlock", ROUTINE_LOCK, LOCK_RWLOCK | LOCK_IS_TIMED},
    {"pthread_rwlock_clockwrlock", ROUTINE_LOCK, LOCK_RWLOCK | LOCK_IS_TIMED},
    {"pthread_rwlock_unlock", ROUTINE_UNLOCK, LOCK_RWLOCK},
    {"pthread_rwlock_init", ROUTINE_LOCK_FORGET, LOCK_RWLOCK},

    {"pthread_spin_lock", ROUTINE_LOCK, LOCK_SPINLOCK},
    {"pthread_spin_trylock", ROUTINE_LOCK, LOCK_SPINLOCK | LOCK_IS_TRY},
    {"pthread_spin_unlock", ROUTINE_UNLOCK, LOCK_SPINLOCK},
    {"pthread_spin_destroy", ROUTINE_LOCK_FORGET, LOCK_SPINLOCK},

    {"pthread_cond_wait", ROUTINE_LOCK_WAIT, LOCK_CONDITION},
    {"pthread_cond_timedwait", ROUTINE_LOCK_WAIT, LOCK_CONDITION | LOCK_IS_TIMED},
    {"pthread_cond_clockwait", ROUTINE_LOCK_WAIT, LOCK_CONDITION | LOCK_IS_TIMED},
    {"pthread_cond_signal", ROUTINE_LOCK_SIGNAL, LOCK_CONDITION},
    {"pthread_cond_broadcast", ROUTINE_LOCK_SIGNAL, LOCK_CONDITION | LOCK_IS_BROADCAST},
    {"pthread_cond_destroy", ROUTINE_LOCK_FORGET, LOCK_CONDITION},

    {"sem_wait", ROUTINE_LOCK_WAIT, LOCK_SEMAPHORE},
    {"sem_timedwait", ROUTINE_LOCK_WAIT, LOCK_SEMAPHORE | LOCK_IS_TIMED},
    {"sem_clockwait", ROUTINE_LOCK_WAIT, LOCK_SEMAPHORE | LOCK_IS_TIMED},
    {"sem_init", ROUTINE_LOCK_FORGET, LOCK_SEMAPHORE},

    {"pthread_barrier_wait", ROUTINE_LOCK_WAIT, LOCK_BARRIER},
    {"pthread_barrier_init", ROUTINE_LOCK_FORGET, LOCK_BARRIER},

    {"pthread_join", ROUTINE_LOCK_WAIT, LOCK_JOIN},
    {"pthread_timedjoin_np", ROUTINE_LOCK_WAIT, LOCK_JOIN | LOCK_IS_TIMED},
    {"pthread_clockjoin_np", ROUTINE_LOCK_WAIT, LOCK_JOIN | LOCK_IS_TIMED},
    {0},
};

static const struct {
    const char *name;
    const char *unit;
    const char *description;
    enum event_kind kind;
    uint32_t value;
} TERMS[] = {
    {"lock-wait", "ns", "time waited for locks, condition variables, semaphores, barriers and joins",
     EVENT_LOCK_CONTENTION},
    {"lock-wait", "ns", NULL, EVENT_LOCK_AWAITING},
    {"lock-contention", "ns", "time waited for mutexes, rwlocks and spinlocks", EVENT_LOCK_CONTENTION},
    {"lock-blame", "ns", "contention, charged to the place where the holder acquired the lock", EVENT_LOCK_BLAME},
    {"lock-waits", "count", "the waits that lock-wait is the time of", EVENT_LOCK_CONTENTION, 1},
    {"lock-waits", "count", NULL, EVENT_LOCK_AWAITING, 1},
    {"deadlocks", "count", "actual and potential deadlocks", EVENT_DEADLOCK},
};

static void begin_process(struct collector *base, struct hooked_process *hooked, uint64_t time)
{
    (void)time;
    struct lock_collector *self = (struct lock_collector *)base;
    hooked->parts[COLLECTOR_LOCKS] = xmemdup(&(struct lock_process){self, hooked}, sizeof(struct lock_process));
    if (hooked->was_running)
        notices_warn(&self->context.recording->ingest.notices,
                     "waits for locks that began before the attach show only in --metric wait");
    vec_push(&self->processes, hooked->parts[COLLECTOR_LOCKS]);
}

static struct lock_thread *thread_of(struct lock_process *process, struct hooked_thread *hooked)
{
    if (!hooked->parts[COLLECTOR_LOCKS]) {
        struct lock_thread fresh = {hooked, ++process->thread_total};
        vec_push(&process->threads, hooked->parts[COLLECTOR_LOCKS] = xmemdup(&fresh, sizeof fresh));
    }
    return hooked->parts[COLLECTOR_LOCKS];
}

static void on_ask(struct lock_process *process, struct lock_thread *thread, const struct hook_event *event,
                   const struct lock_use *uses, size_t count)
{
    /* A lock that looked free is asked for again when it turns out not to be. */
    if (uses->flags & LOCK_IS_REPEATED)
        lock_thread_drop_stack(thread, uses->address);
    if (uses->flags & LOCK_IS_ORDERED)
        deadlocks_note_order(process, thread, event, uses, count);
    struct lock_wait wait = {lock_find(process, uses, event->stack), *uses, event->stack, event->time,
                             .awaited = uses->address};
    thread->last_asked = *uses;
    thread->last_stack = event->stack;
    if (uses->flags & LOCK_IS_BUSY) {
        wait.mutex = wait.lock->kind == LOCK_CONDITION && count > 1 ? lock_find(process, &uses[1], event->stack) : NULL;
        lock_wait_end(process, thread, event->time, false);
        lock_wait_begin(process, thread, wait);
    } else if (uses->flags & LOCK_HAS_STACK && lock_kind_has_holder(wait.lock->kind)) {
        lock_thread_keep_stack(thread, uses->address, event->stack);
    }
}

static void on_done(struct lock_process *process, struct lock_thread *thread, const struct hook_event *event)
{
    struct lock_outcome outcome;
    if (event->payload.size != sizeof outcome)
        return;
    memcpy(&outcome, event->payload.data, sizeof outcome);
    if (!thread->wait.lock) {
        lock_thread_drop_stack(thread, outcome.address);
        if (!outcome.unforeseen_wait || thread->last_asked.address != outcome.address)
            return;
        uint64_t start = time_between(hooked_duration(process->hooked, outcome.unforeseen_wait), event->time);
        lock_wait_begin(process, thread,
                        (struct lock_wait){lock_find(process, &thread->last_asked, thread->last_stack),
                                           thread->last_asked, thread->last_stack, start});
    }
    struct lock_wait wait = thread->wait;
    if (wait.is_deadlocked)
        notices_warn(&process->collector->context.recording->ingest.notices,
                     "thread %d got out of its deadlock: it was cancelled, or another thread released the lock for it",
                     thread->hooked->tid);
    if (outcome.was_last && !wait.is_counted) {
        thread->wait.is_counted = true;
        lock_wait_end(process, thread, wait.written_until, true);
        return;
    }
    const struct lock *held = wait.mutex ? wait.mutex : outcome.has_succeeded ? wait.lock : NULL;
    lock_wait_end(process, thread, event->time, held);
    if (held && lock_kind_has_holder(held->kind))
        lock_thread_keep_stack(thread, held->address, wait.stack);
}

/* Returns their count, which is 0 if they make no sense. */
static size_t read_uses(struct bytes payload, struct lock_use uses[1 + MAX_HELD_LOCKS])
{
    size_t count = MIN(payload.size / sizeof *uses, 1 + MAX_HELD_LOCKS);
    memcpy(uses, payload.data, count * sizeof *uses);
    for (size_t i = 0; i < count; i++)
        if (lock_use_kind(&uses[i]) >= LOCK_KIND_COUNT)
            return 0;
    return count;
}

static void on_event(struct collector *base, const struct hook_event *event)
{
    struct lock_process *process = event->thread->process->parts[COLLECTOR_LOCKS];
    struct lock_thread *thread = thread_of(process, event->thread);
    ((struct lock_collector *)base)->has_events = true;
    struct lock_use uses[1 + MAX_HELD_LOCKS];
    size_t count = event->kind == LOCK_EVENT_DONE ? 0 : read_uses(event->payload, uses);
    if (event->kind == LOCK_EVENT_DONE)
        on_done(process, thread, event);
    else if (event->kind == LOCK_EVENT_NO_ORDERS)
        process->order.is_partial = true;
    else if (count && event->kind == LOCK_EVENT_ASK)
        on_ask(process, thread, event, uses, count);
    else if (count && event->kind == LOCK_EVENT_RELEASE)
        lock_note_release(process, thread, uses, event->time);
    else if (count && event->kind == LOCK_EVENT_SIGNAL)
        lock_note_signal(process, uses, count, event->time);
    else if (count && event->kind == LOCK_EVENT_FORGET && lock_at(process, uses->address))
        lock_forget(process, lock_at(process, uses->address));
}

static void destroy_thread(struct lock_thread *thread)
{
    vec_deinit(&thread->stacks);
    free(thread);
}

/* Threads end one by one even when their process is killed, so the first is the last chance to see them all. */
static void end_thread(struct collector *base, struct hooked_thread *hooked, uint64_t time)
{
    (void)base;
    struct lock_process *process = hooked->process->parts[COLLECTOR_LOCKS];
    struct lock_thread *thread = TAKE(hooked->parts[COLLECTOR_LOCKS]);
    if (!thread)
        return;
    if (thread->wait.lock && !process->is_ending)
        deadlocks_find_actual(process, time, false);
    process->is_ending |= thread->wait.lock != NULL;
    lock_wait_end(process, thread, time, false);
    lock_abandon_holds(process, thread, time);
    for (size_t i = process->threads.count; i-- > 0;)
        if (process->threads.items[i] == thread)
            vec_swap_remove(&process->threads, i);
    destroy_thread(thread);
}

static void destroy_process(struct lock_process *process)
{
    vec_for(lock, &process->locks) {
        vec_deinit(&(*lock)->blames);
        free(*lock);
    }
    vec_for(thread, &process->threads)
        destroy_thread(*thread);
    vec_deinit(&process->locks);
    vec_deinit(&process->spare);
    vec_deinit(&process->threads);
    vec_deinit(&process->woken);
    vec_deinit(&process->blamed);
    id_map_deinit(&process->by_address);
    id_map_deinit(&process->joins);
    id_map_deinit(&process->suspects);
    lock_order_deinit(&process->order);
    free(process);
}

static void end_process(struct collector *base, struct hooked_process *hooked, enum process_end how, uint64_t time)
{
    (void)how;
    struct lock_collector *self = (struct lock_collector *)base;
    struct lock_process *process = TAKE(hooked->parts[COLLECTOR_LOCKS]);
    lock_waits_flush(process, time);
    deadlocks_find_potential(process, time, true);
    for (size_t i = self->processes.count; i-- > 0;)
        if (self->processes.items[i] == process)
            vec_swap_remove(&self->processes, i);
    destroy_process(process);
}

static void flush(struct collector *base, uint64_t now)
{
    vec_for(process, &((struct lock_collector *)base)->processes) {
        lock_waits_flush(*process, time_between(FLUSH_LAG, now));
        deadlocks_find_actual(*process, now, true);
        deadlocks_scan(*process, now);
        deadlocks_find_potential(*process, now, false);
    }
}

static void set_paused(struct collector *base, bool paused, uint64_t now)
{
    struct lock_collector *self = (struct lock_collector *)base;
    vec_for(process, &self->processes)
        lock_waits_flush(*process, now);
    self->is_paused = paused;
    self->resumed = paused ? self->resumed : now;
}

static void finish(struct collector *base, uint64_t now)
{
    (void)now;
    struct lock_collector *self = (struct lock_collector *)base;
    if (!self->has_events && !self->deadlock_count)
        notices_warn(&self->context.recording->ingest.notices,
                     "no lock of the C library was seen to be used; locks that are built directly on futexes, such as "
                     "those of Go and Rust, show only in --metric wait");
}

static void destroy(struct collector *base)
{
    struct lock_collector *self = (struct lock_collector *)base;
    vec_for(process, &self->processes)
        destroy_process(*process);
    vec_for(names, &self->names)
        data_names_deinit(names);
    id_map_deinit(&self->names_by_object);
    vec_deinit(&self->processes);
    vec_deinit(&self->names);
    free(self);
}

struct collector *lock_collector_create(const struct collector_context *context)
{
    for (size_t i = 0; i < COUNT_OF(TERMS); i++)
        writer_add_metric(context->recording->writer,
                          (struct metric_row){text_bytes(TERMS[i].name), text_bytes(TERMS[i].unit),
                                              text_bytes(TERMS[i].description), TERMS[i].kind, TERMS[i].value});
    struct lock_collector self = {{COLLECTOR_LOCKS, "lock-wait", HOOKS, begin_process, on_event, end_thread,
                                   end_process, flush, set_paused, finish, destroy},
                                  *context};
    return xmemdup(&self, sizeof self);
}
