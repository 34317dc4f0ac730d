/* Charges the time off the CPU without seeing any context switch: it is what is left of a thread's life after its run
 * time. That is exact whenever the thread is blocked, and between two looks that find it in the same wait, so is the
 * stack. */
#include "record/timer_state.h"

/* Of a thread that is not blocked, this much may turn out to be run time or delay. */
#define UNCERTAIN_WAIT (60 * MILLISECOND)

void timer_restart_waits(struct thread *thread, uint64_t time)
{
    struct timer_thread *timer = thread->timer;
    timer->wait_base = (int64_t)(time - timer->schedule.run_time);
    timer->delay_charged = timer->schedule.delay;
    timer->waits_until = timer->last_look = time;
    timer->blockage = (struct blockage){0};
}

static uint64_t uncharged(const struct timer_thread *timer, uint64_t time)
{
    int64_t amount = (int64_t)(time - MAX(timer->schedule.run_time, timer->cpu_time)) - timer->wait_base;
    return (uint64_t)MAX(amount, 0);
}

/* Takes up to `most` off the uncharged waits. */
static struct wait_pool take(struct timer_thread *timer, uint64_t most, uint64_t time)
{
    uint64_t amount = MIN(uncharged(timer, time), most);
    timer->wait_base += (int64_t)amount;
    return (struct wait_pool){amount, MIN(timer->waits_until, time_between(amount, time)), time};
}

/* The thread has been in one wait up to its last look, or up to `time` if that is earlier. */
static void charge_seen(struct timer_engine *self, struct thread *thread, uint64_t time)
{
    struct timer_thread *timer = thread->timer;
    time = MIN(time, timer->last_look);
    if (!timer->blockage.stack || time <= timer->waits_until)
        return;
    struct wait_pool wait = {time - timer->waits_until, timer->waits_until, time};
    waits_charge_seen(&self->recording->waits, thread, timer->blockage, wait);
    timer->wait_base += (int64_t)wait.amount;
    timer->waits_until = time;
}

static void charge_unseen(struct timer_engine *self, struct thread *thread, bool is_exact, uint64_t time)
{
    struct timer_thread *timer = thread->timer;
    struct wait_pool delay = take(timer, time_between(timer->delay_charged, timer->schedule.delay), time);
    timer->delay_charged = is_exact ? timer->schedule.delay : timer->delay_charged + delay.amount;
    if (delay.amount)
        waits_add_preempted(&self->recording->waits, thread, delay);
    struct wait_pool rest = take(timer, time_between(is_exact ? 0 : UNCERTAIN_WAIT, uncharged(timer, time)), time);
    if (rest.amount)
        waits_add_unseen(thread, rest);
    timer->waits_until = time;
}

void timer_charge_waits(struct timer_engine *self, struct thread *thread, struct blockage now, uint64_t time)
{
    struct timer_thread *timer = thread->timer;
    struct waits *waits = &self->recording->waits;
    charge_seen(self, thread, time);
    charge_unseen(self, thread, now.stack != 0, time);

    /* The waits at either end of the interval share it. */
    uint64_t interval = time_between(timer->last_look, time);
    uint64_t share = now.stack && timer->blockage.stack ? (interval + 1) / 2 : interval;
    if (timer->blockage.stack)
        waits_credit(waits, thread, timer->blockage, share);
    if (now.stack)
        waits_credit(waits, thread, now, share);
    timer->blockage = now;
    timer->last_look = time;
}

void timer_flush_waits(struct timer_engine *self, struct thread *thread, bool is_exact, uint64_t time)
{
    struct timer_thread *timer = thread->timer;
    struct waits *waits = &self->recording->waits;
    if (self->is_paused)
        return;
    charge_seen(self, thread, time);
    if (is_exact) {
        charge_unseen(self, thread, true, time);
        if (timer->blockage.stack)
            waits_credit(waits, thread, timer->blockage, time_between(timer->last_look, time) + 1);
    }
    waits_clear_thread(waits, thread, time);
}
