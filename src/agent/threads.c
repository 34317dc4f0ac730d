/* The slots of the threads. */
#include <sys/prctl.h>

#include "agent/agent.h"

enum { TID_CLAIMED = -1 };

static void raise_to(_Atomic uint32_t *count, uint32_t wanted)
{
    uint32_t seen = *count;
    while (seen < wanted && !atomic_compare_exchange_weak(count, &seen, wanted))
        continue;
}

static bool give_ring(struct agent_thread *thread, uint32_t slot)
{
    struct wire_link *link = agent_session->link;
    raise_to(&agent_session->slot_count, slot + 1);
    thread->ring = (struct ring_writer){&link->rings[slot], session_map_ring(slot)};
    if (thread->ring.data)
        raise_to(&link->slot_count, slot + 1);
    return thread->ring.data;
}

struct agent_thread *thread_claim(void)
{
    uint32_t limit = MIN(agent_session->link->slot_limit, WIRE_MAX_SLOTS);
    for (uint32_t slot = 0; slot < limit; slot++) {
        struct agent_thread *thread = &agent_session->threads[slot];
        pid_t nobody = 0;
        if (thread->tid != 0 || !atomic_compare_exchange_strong(&thread->tid, &nobody, TID_CLAIMED))
            continue;
        bool has_ring = thread->ring.data || give_ring(thread, slot);
        if (has_ring && thread_spare_room(thread))
            return thread;
        thread_release(thread);
        if (!has_ring)
            break;
    }
    return NULL;
}

void thread_begin(struct agent_thread *thread, pid_t tid, uint64_t routine)
{
    thread->ring.control->ended_writer = 0;
    record_write(thread, RECORD_THREAD_START, (uint32_t)tid, (struct bytes){(const uint8_t *)&routine, sizeof routine});
    thread->tid = tid;
}

void thread_release(struct agent_thread *thread)
{
    thread->pointer = 0;
    thread->stack_top = 0;
    thread->tid = 0;
}

struct agent_thread *thread_find(pid_t tid)
{
    for (uint32_t slot = 0; slot < agent_session->slot_count; slot++)
        if (agent_session->threads[slot].tid == tid)
            return &agent_session->threads[slot];
    return NULL;
}

struct agent_thread *thread_look_up(void)
{
    struct agent_thread *thread = thread_find(kernel_tid());
    if (!thread)
        return NULL;
    if (!thread->pointer) {
        /* The word that the kernel clears when the thread ends is where the C library keeps its ID. */
        const pid_t *word = NULL;
        SYSCALL(prctl, PR_GET_TID_ADDRESS, (long)&word);
        thread->tid_in_libc = word && *word == thread->tid ? word : (const pid_t *)&thread->tid;
        atomic_signal_fence(memory_order_seq_cst);
        thread->pointer = arch_thread_pointer();
    }
    *thread_cache_entry(thread->pointer) = (uint16_t)(thread - agent_session->threads);
    return thread;
}

struct record_header *thread_await_room(struct agent_thread *thread, size_t payload_size)
{
    struct record_header *record = NULL;
    while (!record && session_is_live() && lifeline_holds(&agent_session->link->lifeline)) {
        kernel_nap();
        record = ring_reserve(&thread->ring, payload_size);
    }
    return record;
}

void record_write(struct agent_thread *thread, enum record_kind kind, uint32_t value, struct bytes payload)
{
    struct record_header *record = record_begin(thread, kind, payload.size, FULL_WAIT);
    if (!record)
        return;
    record->value = value;
    if (payload.size)
        __builtin_memcpy(record + 1, payload.data, payload.size);
    record_end(thread, record, payload.size);
}
