#include "record/off_cpu.h"

#include "record/blocked.h"

/* Looking may take 1/BUDGET_SHARE of a core, and may save up for a crowd of new threads. */
enum { BUDGET_SHARE = 64 };
#define MAX_ALLOWANCE ((int64_t)(40 * MILLISECOND))
/* If a look took longer, the recorder was most likely off the CPU. */
#define MAX_LOOK_COST (300 * MICROSECOND)
/* While more than 1/HURRY_SHARE of the time passes in unseen waits, threads are looked at about this often. */
enum { HURRY_SHARE = 50 };
#define HURRY_INTERVAL (2 * MILLISECOND)
/* A look takes longer than this, so hurrying would not help. */
#define SHORTEST_VISIBLE_WAIT (15 * MICROSECOND)

void off_cpu_init(struct off_cpu *self, struct recording *recording)
{
    *self = (struct off_cpu){.recording = recording, .allowance = MAX_ALLOWANCE};
}

static struct wait_pool take_uncharged(struct absence *absence, uint64_t time)
{
    struct wait_pool wait = {time_between(absence->charged_until, time), absence->charged_until, time};
    absence->charged_until += wait.amount;
    return wait;
}

static void end_blocked(struct off_cpu *self, struct thread *thread, struct wait_pool wait)
{
    struct waits *waits = &self->recording->waits;
    const struct absence *absence = &thread->absence;
    uint64_t certain = 0;
    if (absence->seen.stack && wait.end >= absence->seen_until) {
        waits_charge_seen(waits, thread, absence->seen, wait);
        certain = wait.end - absence->start;
    } else {
        waits_add_unseen(thread, wait);
        self->missed += wait.amount >= SHORTEST_VISIBLE_WAIT ? wait.amount : 0;
        /* Its next look is overdue, so the last one has to stand for longer. */
        if (self->is_behind && thread->waiting.witness.stack)
            thread->waiting.credit += wait.amount;
    }
    /* The eighth makes up for looks that failed because the thread moved. */
    uint64_t credit = time_between(certain, absence->stands_for);
    if (absence->seen.stack)
        waits_credit(waits, thread, absence->seen, credit + credit / 8);
}

void off_cpu_end(struct off_cpu *self, struct thread *thread, uint64_t time)
{
    struct absence *absence = &thread->absence;
    if (absence->kind == ABSENCE_PREEMPTED)
        waits_add_preempted(&self->recording->waits, thread, take_uncharged(absence, time));
    else if (absence->kind != ABSENCE_NONE)
        end_blocked(self, thread, take_uncharged(absence, time));
    absence->kind = ABSENCE_NONE;
}

static bool is_unseen(const struct thread *thread)
{
    return thread->absence.kind >= ABSENCE_BLOCKED && !thread->absence.seen.stack;
}

static void look_at(struct off_cpu *self, struct thread *thread)
{
    uint64_t start = recording_now(self->recording);
    bool is_seen = blocked_capture(self->recording, thread, &thread->absence.seen);
    uint64_t end = recording_now(self->recording);
    self->allowance -= (int64_t)MIN(end - start, MAX_LOOK_COST);
    self->has_news |= !is_seen;
    if (is_seen) {
        thread->absence.seen_until = end;
        thread->absence.stands_for = self->is_behind ? 0 : self->round_time;
    } else if (self->is_behind) {
        waits_credit(&self->recording->waits, thread, (struct blockage){0}, 0);
    }
}

uint64_t off_cpu_look(struct off_cpu *self, uint64_t now)
{
    uint64_t elapsed = now - self->last_look;
    self->last_look = now;
    self->allowance = MIN(self->allowance + (int64_t)(elapsed / BUDGET_SHARE), MAX_ALLOWANCE);
    self->is_behind |= self->allowance <= 0;
    if (self->allowance <= 0)
        return TIME_NEVER;
    if (self->next_thread == 0) {
        self->round_time = now - self->round_start;
        self->round_start = now;
        self->is_behind &= self->allowance < MAX_ALLOWANCE / 4;
        if (!self->has_news)
            return TIME_NEVER;
        self->has_news = false;
    }
    const struct tasks *tasks = &self->recording->tasks;
    for (; self->next_thread < tasks->threads.count && self->allowance > 0; self->next_thread++)
        if (is_unseen(tasks->threads.items[self->next_thread]))
            look_at(self, tasks->threads.items[self->next_thread]);
    /* Threads change places when one ends, so a round that is broken off may miss some. */
    if (self->next_thread < tasks->threads.count)
        self->has_news = self->is_behind = true;
    else
        self->next_thread = 0;

    bool must_hurry = self->missed * HURRY_SHARE > elapsed && self->allowance > MAX_ALLOWANCE / 2;
    self->missed = 0;
    /* The clock's low digits scatter the looks, which must not fall into step with the program. */
    return must_hurry ? now + HURRY_INTERVAL / 2 + now * 7919 % HURRY_INTERVAL : TIME_NEVER;
}

void off_cpu_catch_up(struct off_cpu *self, uint64_t now)
{
    struct waits *waits = &self->recording->waits;
    vec_for(entry, &self->recording->tasks.threads) {
        struct thread *thread = *entry;
        struct absence *absence = &thread->absence;
        if (absence->kind == ABSENCE_PREEMPTED)
            waits_add_preempted(waits, thread, take_uncharged(absence, now));
        else if (absence->kind != ABSENCE_NONE && absence->seen.stack && now >= absence->seen_until)
            waits_charge_seen(waits, thread, absence->seen, take_uncharged(absence, now));
        waits_clear_thread(waits, thread, now);
    }
}

void off_cpu_close(struct off_cpu *self, uint64_t now)
{
    vec_for(entry, &self->recording->tasks.threads) {
        struct thread *thread = *entry;
        if (is_unseen(thread))
            look_at(self, thread);
        thread->absence.seen_until = MIN(thread->absence.seen_until, now);
        /* It has neither switched nor been found blocked, so it has been in the kernel all along. */
        if (thread->absence.kind == ABSENCE_ASSUMED && is_unseen(thread))
            thread->absence.kind = ABSENCE_NONE;
        off_cpu_end(self, thread, now);
        waits_clear_thread(&self->recording->waits, thread, now);
    }
}
