/* Waits, and the blame for them. Each release takes the blame for all the waiting since the release before it, so the
 * blame for a lock adds up to the time that was waited for it. */
#include "record/lock_state.h"

/* Blames are summed up over this long. */
#define BLAME_SPAN (10 * MILLISECOND)
/* A lock may be let go while a thread that has found it busy is still taking its stack. */
#define LONGEST_APPROACH (20 * MILLISECOND)
/* A thread that is signalled takes about this long to wake, so a mutex that is let go sooner has not held it up. */
#define WAKING_TIME (100 * MICROSECOND)
enum { MAX_BLAMES = 32 };

static void advance(const struct lock_process *process, struct lock *lock, uint64_t time)
{
    if (!lock->owed)
        lock->owed_since = lock->waiters ? lock->owed_until : time;
    if (!process->collector->is_paused && lock_kind_has_holder(lock->kind))
        lock->owed += lock->waiters * time_between(lock->owed_until, time);
    lock->owed_until = MAX(lock->owed_until, time);
}

void lock_write_blames(struct lock_process *process, struct lock *lock)
{
    vec_for(blame, &lock->blames)
        writer_add_event(lock_writer(process), EVENT_LOCK_BLAME,
                         &(struct event){lock->blamed_since, time_between(lock->blamed_since, lock->blamed_until),
                                         blame->holder.thread, blame->holder.stack, .values = {blame->amount},
                                         .key = lock_row(process, lock)});
    lock->blames.count = 0;
}

/* Charges a part of what is owed. */
static void charge(struct lock_process *process, struct lock *lock, struct holder holder, uint64_t amount)
{
    if (!amount)
        return;
    if (!lock->is_blamed)
        vec_push(&process->blamed, lock);
    lock->is_blamed = true;
    if (lock->blames.count == MAX_BLAMES || lock->owed_until > lock->blamed_since + BLAME_SPAN)
        lock_write_blames(process, lock);
    if (!lock->blames.count)
        lock->blamed_since = lock->owed_since;
    lock->blamed_until = lock->owed_until;
    lock->owed -= amount;
    vec_for(blame, &lock->blames) {
        if (blame->holder.thread == holder.thread && blame->holder.stack == holder.stack) {
            blame->amount += amount;
            return;
        }
    }
    vec_push(&lock->blames, (struct blame){holder, amount});
}

static void charge_last_holder(struct lock_process *process, struct lock *lock, uint64_t since)
{
    struct holder holder = lock->last_holder;
    if (lock->owed && (!holder.stack || lock->last_release + LONGEST_APPROACH < since))
        holder = (struct holder){0, lock_hold_stack(process, NULL, &(struct lock_use){0})};
    charge(process, lock, holder, lock->owed);
}

/* An event tells only of the past, so a hold that has a stack and no release yet is in force. One with no stack began
 * before the contention did. */
static bool find_hold(struct lock_process *process, const struct lock_thread *thread, const struct lock *lock,
                      struct holder *holder)
{
    *holder = (struct holder){thread->hooked->row};
    vec_for(known, &thread->stacks)
        holder->stack = known->address == lock->address ? known->stack : holder->stack;
    struct lock_use held[MAX_HELD_LOCKS];
    for (size_t i = holder->stack ? 0 : lock_thread_read_held(thread, held); i-- > 0;)
        if (held[i].address == lock->address && !(held[i].flags & LOCK_HAS_STACK))
            holder->stack = lock_hold_stack(process, thread, &held[i]);
    return holder->stack;
}

static void charge_present_holders(struct lock_process *process, struct lock *lock, uint64_t since)
{
    SCOPED_VEC VEC(struct holder) holders = {0};
    struct holder holder;
    for (size_t i = 0; lock->owed && i < process->threads.count; i++)
        if (find_hold(process, process->threads.items[i], lock, &holder))
            vec_push(&holders, holder);
    for (size_t i = 0; i < holders.count; i++)
        charge(process, lock, holders.items[i], lock->owed / (holders.count - i));
    charge_last_holder(process, lock, since);
}

static void write_wait(struct lock_process *process, struct lock_thread *thread, uint64_t time)
{
    struct lock_wait *wait = &thread->wait;
    uint64_t length = time_between(wait->written_until, time);
    if (!process->collector->is_paused && (length || !wait->is_counted)) {
        struct event event = {wait->written_until,
                              length,
                              thread->hooked->row,
                              wait->stack,
                              .values = {length, !wait->is_counted, time_between(wait->start, time)},
                              .key = lock_row(process, wait->lock)};
        writer_add_event(lock_writer(process),
                         lock_kind_has_holder(wait->lock->kind) ? EVENT_LOCK_CONTENTION : EVENT_LOCK_AWAITING, &event);
        wait->is_counted = true;
    }
    wait->written_until += length;
}

void lock_wait_begin(struct lock_process *process, struct lock_thread *thread, struct lock_wait wait)
{
    struct lock *lock = wait.lock;
    wait.written_until = wait.start = MAX(wait.start, process->collector->resumed);
    advance(process, lock, wait.start);
    lock->waiters++;
    /* It has been found out only now that the thread was waiting. */
    if (wait.start < lock->owed_until && lock_kind_has_holder(lock->kind) && !process->collector->is_paused) {
        lock->owed += lock->owed_until - wait.start;
        lock->owed_since = MIN(lock->owed_since, wait.start);
    }
    thread->wait = wait;
}

void lock_wait_end(struct lock_process *process, struct lock_thread *thread, uint64_t time, bool has_acquired)
{
    struct lock *lock = thread->wait.lock;
    if (!lock)
        return;
    advance(process, lock, time);
    write_wait(process, thread, lock_kind_has_holder(lock->kind) ? lock->owed_until : time);
    lock->waiters--;
    if (has_acquired)
        charge_last_holder(process, lock, thread->wait.start);
    else if (!lock->waiters)
        charge_present_holders(process, lock, thread->wait.start);
    for (size_t i = process->woken.count; thread->wait.woken && i-- > 0;)
        if (process->woken.items[i] == thread)
            vec_swap_remove(&process->woken, i);
    thread->wait = (struct lock_wait){0};
}

/* The woken threads that `mutex`, or any if that is NULL, still keeps out at `time` have been waiting for it. */
static void pass_on_to_mutex(struct lock_process *process, const struct lock *mutex, uint64_t time, uint64_t patience)
{
    for (size_t i = process->woken.count; i-- > 0;) {
        struct lock_thread *thread = process->woken.items[i];
        struct lock_wait wait = thread->wait;
        if ((mutex && wait.mutex != mutex) || wait.woken + patience > time)
            continue;
        uint64_t start = MAX(wait.woken, wait.written_until);
        lock_wait_end(process, thread, start, false);
        lock_wait_begin(
            process, thread,
            (struct lock_wait){
                wait.mutex, {wait.mutex->address}, wait.stack, start, .mutex = wait.mutex, .awaited = wait.awaited});
    }
}

/* Only a signal that is given under the waiter's mutex, and to all who wait, is sure to wake a certain thread. */
void lock_note_signal(struct lock_process *process, const struct lock_use *uses, size_t count, uint64_t time)
{
    const struct lock *condition = lock_at(process, uses[0].address);
    if (!condition || !condition->waiters || (condition->waiters > 1 && !(uses[0].flags & LOCK_IS_BROADCAST)))
        return;
    vec_for(thread, &process->threads) {
        struct lock_wait *wait = &(*thread)->wait;
        for (size_t i = 1; i < count && wait->lock == condition && wait->mutex && !wait->woken; i++) {
            if (uses[i].address == wait->mutex->address) {
                wait->woken = time;
                vec_push(&process->woken, *thread);
            }
        }
    }
}

void lock_note_release(struct lock_process *process, struct lock_thread *thread, const struct lock_use *hold,
                       uint64_t time)
{
    struct lock *lock = lock_at(process, hold->address);
    if (lock) {
        pass_on_to_mutex(process, lock, time, WAKING_TIME);
        advance(process, lock, time);
        lock->last_holder = (struct holder){thread->hooked->row, lock_hold_stack(process, thread, hold)};
        lock->last_release = time;
        charge(process, lock, lock->last_holder, lock->owed);
    }
    if (hold->flags & LOCK_HAS_STACK)
        lock_thread_drop_stack(thread, hold->address);
}

void lock_abandon_holds(struct lock_process *process, const struct lock_thread *thread, uint64_t time)
{
    struct lock_use held[MAX_HELD_LOCKS];
    for (size_t i = lock_thread_read_held(thread, held); i-- > 0;) {
        struct holder holder = {thread->hooked->row, lock_hold_stack(process, thread, &held[i])};
        struct lock *lock = lock_find(process, &held[i], holder.stack);
        advance(process, lock, time);
        charge(process, lock, holder, lock->owed);
        lock->last_holder = holder;
        lock->last_release = TIME_NEVER - LONGEST_APPROACH;
    }
}

void lock_waits_flush(struct lock_process *process, uint64_t time)
{
    pass_on_to_mutex(process, NULL, time, LONGEST_APPROACH);
    vec_for(thread, &process->threads) {
        const struct lock_wait *wait = &(*thread)->wait;
        if (!wait->lock || wait->written_until >= time)
            continue;
        write_wait(process, *thread, wait->woken ? MIN(wait->woken, time) : time);
        advance(process, wait->lock, time);
        charge_present_holders(process, wait->lock, wait->start);
    }
    vec_for(lock, &process->blamed) {
        lock_write_blames(process, *lock);
        (*lock)->is_blamed = false;
    }
    process->blamed.count = 0;
}
