#include "record/waits.h"

#include "base/clock.h"

/* Less than this is not worth an event of its own. */
#define MIN_PREEMPTION MILLISECOND
/* In credits of one look: enough to even out the luck of the looks, and too little to carry into another phase. */
enum { MAX_CREDITS = 16 };

void waits_init(struct waits *waits, struct ingest *ingest)
{
    *waits = (struct waits){ingest, ingest_stack(ingest, 0, ingest_marker(ingest, MARKER_SHORT_WAITS)),
                            ingest_marker(ingest, MARKER_PREEMPTED)};
}

static void charge(struct waits *waits, const struct thread *thread, struct blockage blockage, struct wait_pool wait)
{
    if (wait.amount)
        writer_add_event(waits->ingest->writer, blockage.kind,
                         &(struct event){wait.start, time_between(wait.start, wait.end), thread->id, blockage.stack,
                                         .values = {wait.amount}});
}

/* A context switch takes CPU time that its two records leave out. */
static struct wait_pool without_surplus(struct thread *thread, struct wait_pool wait)
{
    if (thread->account.surplus > 0) {
        uint64_t amount = MIN((uint64_t)thread->account.surplus, wait.amount);
        thread->account.surplus -= (int64_t)amount;
        wait.amount -= amount;
    }
    return wait;
}

static void add_to_pool(struct wait_pool *pool, struct wait_pool wait)
{
    if (!pool->amount)
        pool->start = wait.start;
    pool->amount += wait.amount;
    pool->end = wait.end;
}

void waits_charge_seen(struct waits *waits, struct thread *thread, struct blockage blockage, struct wait_pool wait)
{
    charge(waits, thread, blockage, without_surplus(thread, wait));
}

void waits_add_unseen(struct thread *thread, struct wait_pool wait)
{
    add_to_pool(&thread->waiting.unseen, without_surplus(thread, wait));
}

static void charge_preempted(struct waits *waits, struct thread *thread)
{
    struct wait_pool *pool = &thread->waiting.preempted;
    if (!pool->amount)
        return;
    uint32_t stack = ingest_stack(waits->ingest, thread->account.last_stack, waits->preempted_frame);
    charge(waits, thread, (struct blockage){EVENT_PREEMPTED, stack}, *pool);
    pool->amount = 0;
}

void waits_add_preempted(struct waits *waits, struct thread *thread, struct wait_pool wait)
{
    if (wait.amount >= MIN_PREEMPTION)
        charge_preempted(waits, thread);
    add_to_pool(&thread->waiting.preempted, without_surplus(thread, wait));
    if (thread->waiting.preempted.amount >= MIN_PREEMPTION)
        charge_preempted(waits, thread);
}

/* The witness takes the older part of the pool. */
static void spend_credit(struct waits *waits, struct thread *thread)
{
    struct wait_account *account = &thread->waiting;
    struct wait_pool *pool = &account->unseen;
    uint64_t amount = MIN(account->credit, pool->amount);
    if (!amount)
        return;
    uint64_t end = pool->start + share_of(time_between(pool->start, pool->end), amount, pool->amount);
    charge(waits, thread, account->witness, (struct wait_pool){amount, pool->start, end});
    account->credit -= amount;
    pool->amount -= amount;
    pool->start = end;
}

void waits_credit(struct waits *waits, struct thread *thread, struct blockage witness, uint64_t amount)
{
    struct wait_account *account = &thread->waiting;
    if (witness.stack != account->witness.stack) {
        spend_credit(waits, thread);
        account->credit = 0;
    }
    account->witness = witness;
    if (amount)
        account->credit = MIN(account->credit + amount, MAX_CREDITS * amount);
    spend_credit(waits, thread);
}

void waits_clear_thread(struct waits *waits, struct thread *thread, uint64_t time)
{
    struct wait_account *account = &thread->waiting;
    spend_credit(waits, thread);
    charge(waits, thread, (struct blockage){EVENT_BLOCKED, waits->short_stack}, account->unseen);
    account->unseen.amount = 0;

    /* A hypervisor has preempted the whole CPU. */
    if (thread->account.surplus < 0) {
        uint64_t stolen = (uint64_t)-thread->account.surplus;
        thread->account.surplus = 0;
        add_to_pool(&account->preempted, (struct wait_pool){stolen, time_between(stolen, time), time});
    }
    charge_preempted(waits, thread);
}
