/* The agent's state, and how a collector inside the target writes a record.
 *
 * Nothing here uses libc, ELF TLS, errno or a lock, so all of it may run in a signal handler. */
#pragma once

#include "agent/kernel.h"
#include "wire/protocol.h"

enum { THREAD_CACHE_BITS = 14 };
/* The part of a ring that is kept for the start and the end of a thread, so that those never wait for the recorder. */
enum { RING_RESERVE = 8 * 1024 };

/* A slot. Its ring outlives the thread, and goes to the next one. */
struct agent_thread {
    _Alignas(64) struct ring_writer ring;
    uint64_t pointer;           /* arch_thread_pointer, once the thread has looked itself up */
    const pid_t *tid_in_libc;   /* tells the thread from a later one with the same pointer */
    _Atomic pid_t tid;          /* 0 in a free slot */
    volatile bool is_recording; /* a signal handler must keep off the ring */

    _Atomic int timer_plus_one; /* 0 without a timer */
    uint32_t ticks_missed;
    uint64_t stack_top; /* 0 if not known */
    void *signal_stack;
    /* For a thread that is about to start. */
    void *routine;
    void *argument;
    /* Memory that a child of vfork could not give back. */
    void *scratch;
    size_t scratch_size;
};

/* All that belongs to one process. The child of a fork finds it zeroed. */
struct agent_session {
    struct wire_link *link; /* NULL unless it is open */
    const wire_lifeline *lifeline;
    struct wire_settings settings;
    pid_t pid;
    _Atomic uint32_t slot_count;
    _Atomic bool has_unflushed_stacks;
    _Atomic bool has_children;
    struct agent_thread threads[WIRE_MAX_SLOTS];
    uint16_t slot_by_pointer[1 << THREAD_CACHE_BITS];
};

/* NULL until the first link is opened. */
extern struct agent_session *agent_session;
/* The program may have a seccomp filter that kills for a system call of the agent's. Its children inherit that. */
extern _Atomic bool agent_is_retired;

/* session.c */

/* Makes a link. `offer` has the recorder fill in the memfd, and is NULL if that happens unasked. Returns 0 or a
 * negative errno value. */
long session_open(void (*offer)(int fd), const wire_lifeline *lifeline);
/* No other thread may be using it. */
void session_close(void);
/* Maps the ring of a slot, or returns NULL. */
uint8_t *session_map_ring(uint32_t slot);

/* Whether there is a link, with a recorder at its other end. */
static inline bool session_is_live(void)
{
    return agent_session && agent_session->link && lifeline_holds(agent_session->lifeline) && !agent_is_retired;
}

/* threads.c */

/* A slot for a thread that is about to start, or NULL. */
struct agent_thread *thread_claim(void);
/* Gives the slot to `tid`, and announces that. `routine` may be 0. */
void thread_begin(struct agent_thread *thread, pid_t tid, uint64_t routine);
void thread_release(struct agent_thread *thread);
/* NULL if it has no slot. */
struct agent_thread *thread_find(pid_t tid);
/* The slow parts of the functions below. */
struct agent_thread *thread_look_up(void);
struct record_header *thread_await_room(struct agent_thread *thread, size_t payload_size);

static inline uint16_t *thread_cache_entry(uint64_t pointer)
{
    return &agent_session->slot_by_pointer[pointer * UINT64_C(0x9e3779b97f4a7c15) >> (64 - THREAD_CACHE_BITS)];
}

/* The calling thread's slot, or NULL. A child of vfork may get its parent's. There must have been a session. */
static inline struct agent_thread *thread_current(void)
{
    uint64_t pointer = arch_thread_pointer();
    struct agent_thread *thread = &agent_session->threads[*thread_cache_entry(pointer)];
    bool is_ours =
        thread->pointer == pointer && *thread->tid_in_libc == atomic_load_explicit(&thread->tid, memory_order_relaxed);
    return likely(is_ours) ? thread : thread_look_up();
}

/* What is free for records that can be done without. */
static inline size_t thread_spare_room(const struct agent_thread *thread)
{
    size_t room = ring_room(&thread->ring);
    return room > RING_RESERVE ? room - RING_RESERVE : 0;
}

static inline void thread_set_recording(struct agent_thread *thread, bool is_recording)
{
    atomic_signal_fence(memory_order_seq_cst);
    thread->is_recording = is_recording;
    atomic_signal_fence(memory_order_seq_cst);
}

enum when_full { FULL_WAIT, FULL_DROP };

/* Starts a record, stamped now; its payload follows the header. NULL if it has to be left out: the ring is full, the
 * recorder has gone, or the caller has interrupted another record. */
static inline struct record_header *record_begin(struct agent_thread *thread, enum record_kind kind,
                                                 size_t payload_size, enum when_full when_full)
{
    if (unlikely(thread->is_recording))
        return NULL;
    thread_set_recording(thread, true);
    struct record_header *record = ring_reserve(&thread->ring, payload_size);
    if (unlikely(!record) && (when_full == FULL_DROP || !(record = thread_await_room(thread, payload_size)))) {
        thread_set_recording(thread, false);
        return NULL;
    }
    record->kind = (uint16_t)kind;
    record->stamp = likely(agent_session->settings.uses_ticks) ? arch_ticks() : kernel_clock(CLOCK_MONOTONIC);
    return record;
}

static inline void record_end(struct agent_thread *thread, struct record_header *record, size_t payload_size)
{
    ring_commit(&thread->ring, record, payload_size);
    thread_set_recording(thread, false);
}

/* Writes a whole record, and waits for room if need be. */
void record_write(struct agent_thread *thread, enum record_kind kind, uint32_t value, struct bytes payload);
