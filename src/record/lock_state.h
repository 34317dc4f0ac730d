/* What the files of the lock collector share. */
#pragma once

#include "object/data_names.h"
#include "record/collector.h"
#include "record/lock_order.h"

/* A thread's row, and the stack with which it acquired a lock. */
struct holder {
    uint32_t thread;
    uint32_t stack;
};

struct blame {
    struct holder holder;
    uint64_t amount;
};

struct lock {
    uint32_t number; /* in its process's `locks` */
    uint64_t address;
    uint32_t tag;
    enum lock_kind kind;
    uint32_t first_stack;
    uint32_t row;    /* 0 until the file needs it */
    bool is_ordered; /* the graph knows its number */

    uint32_t waiters;
    /* Waiting that no holder has been charged with yet. */
    uint64_t owed;
    uint64_t owed_since;
    uint64_t owed_until;
    struct holder last_holder;
    uint64_t last_release;
    /* What has been charged, and is yet to be written. */
    VEC(struct blame) blames;
    bool is_blamed; /* it is among the process's `blamed` */
    uint64_t blamed_since;
    uint64_t blamed_until;
};

struct lock_wait {
    struct lock *lock; /* NULL if the thread does not wait */
    struct lock_use use;
    uint32_t stack;
    uint64_t start;
    uint64_t written_until;
    bool is_counted;
    bool is_deadlocked;
    /* On a condition variable. */
    struct lock *mutex;
    uint64_t awaited; /* what the seat shows, also once the wait has passed on to the mutex */
    uint64_t woken;   /* when it was signalled, or 0 */
};

struct known_stack {
    uint64_t address; /* of a lock */
    uint32_t stack;
};

struct lock_thread {
    const struct hooked_thread *hooked;
    uint32_t number;
    struct lock_wait wait;
    struct lock_use last_asked;
    uint32_t last_stack;
    VEC(struct known_stack) stacks; /* of the holds that have one */
    uint32_t visit;                 /* of the search for deadlocks */
};

struct lock_process {
    struct lock_collector *collector;
    struct hooked_process *hooked;
    VEC(struct lock *) locks;
    VEC(uint32_t) spare;      /* the numbers of locks that have gone, and that nothing refers to */
    struct id_map by_address; /* the numbers of those that are there now */
    struct id_map joins;      /* likewise by stack: all joins that are made from one place count as one */
    VEC(struct lock_thread *) threads;
    VEC(struct lock_thread *) woken; /* those whose wait is */
    VEC(struct lock *) blamed;       /* at least those that have blames */
    uint32_t thread_total;
    uint32_t visit;
    struct lock_order order;
    uint64_t next_search;
    bool is_ending;
    /* For deadlock_scan.c. */
    uint32_t scan_count;
    struct id_map suspects; /* a hash of each circle, and the scan that saw it first */
};

struct lock_collector {
    struct collector base;
    struct collector_context context;
    VEC(struct lock_process *) processes;
    VEC(struct data_names) names; /* of the objects whose have been needed */
    struct id_map names_by_object;
    uint32_t deadlock_count;
    uint32_t told_count;
    uint64_t resumed;
    bool is_paused;
    bool has_events;
};

static inline struct writer *lock_writer(const struct lock_process *process)
{
    return process->collector->context.recording->writer;
}

/* lock_table.c */

/* The lock is added if it is new, or has taken the place of another. */
struct lock *lock_find(struct lock_process *process, const struct lock_use *use, uint32_t stack);
/* NULL if none is known. */
struct lock *lock_at(const struct lock_process *process, uint64_t address);
void lock_forget(struct lock_process *process, struct lock *lock);
uint32_t lock_row(struct lock_process *process, struct lock *lock);

void lock_thread_keep_stack(struct lock_thread *thread, uint64_t address, uint32_t stack);
void lock_thread_drop_stack(struct lock_thread *thread, uint64_t address);
/* As much as is known of the stack that acquired a lock. */
uint32_t lock_hold_stack(struct lock_process *process, const struct lock_thread *thread, const struct lock_use *hold);
/* Copies what the thread holds at this moment, which may be later than its last event, and returns the count. */
size_t lock_thread_read_held(const struct lock_thread *thread, struct lock_use held[MAX_HELD_LOCKS]);

/* lock_waits.c */

void lock_wait_begin(struct lock_process *process, struct lock_thread *thread, struct lock_wait wait);
void lock_wait_end(struct lock_process *process, struct lock_thread *thread, uint64_t time, bool has_acquired);
void lock_note_release(struct lock_process *process, struct lock_thread *thread, const struct lock_use *hold,
                       uint64_t time);
/* `uses` are the condition variable and what the signaller holds. */
void lock_note_signal(struct lock_process *process, const struct lock_use *uses, size_t count, uint64_t time);
void lock_write_blames(struct lock_process *process, struct lock *lock);
/* Writes all waiting and blame up to `time`. */
void lock_waits_flush(struct lock_process *process, uint64_t time);
/* A thread that ends keeps the blame for the locks that it has not released. */
void lock_abandon_holds(struct lock_process *process, const struct lock_thread *thread, uint64_t time);

/* deadlocks.c */

/* `uses` are what the thread asks for and what it holds. */
void deadlocks_note_order(struct lock_process *process, struct lock_thread *thread, const struct hook_event *event,
                          const struct lock_use *uses, size_t count);
/* With `tells`, the user hears of them at once. */
void deadlocks_find_actual(struct lock_process *process, uint64_t time, bool tells);
void deadlocks_find_potential(struct lock_process *process, uint64_t time, bool is_last);
/* These three write a new deadlock, in this order. */
void deadlock_begin(struct lock_process *process);
void deadlock_write_part(struct lock_process *process, enum deadlock_role role, struct holder holder,
                         struct lock *lock);
void deadlock_write_event(struct lock_process *process, uint64_t time, struct holder asker);
/* Tells the user of the one that was written last, which has `count` threads. */
void deadlock_tell(struct lock_process *process, size_t count);

/* deadlock_scan.c */

/* Finds the deadlocks of threads that were waiting before the hooks came. It is due at each flush. */
void deadlocks_scan(struct lock_process *process, uint64_t time);
