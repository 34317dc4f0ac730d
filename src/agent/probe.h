/* The part of the agent that probes run. It needs no link and no hook on threads, so it is the same when it is
 * preloaded and when it is injected. */
#pragma once

#include "agent/kernel.h"
#include "arch/probe_code.h"
#include "wire/io.h"
#include "wire/probes.h"

enum { SEAT_CACHE_BITS = 14 };
#define SEAT_HASH_FACTOR 0x9e3779b1U

enum thread_base_source {
    BASE_BY_KERNEL, /* slow, but the only safe way into a program that may have no thread pointer */
    BASE_BY_REGISTER,
    BASE_BY_POINTER,
};

enum desk_phase { DESK_UNOPENED, DESK_OPENING, DESK_OPEN, DESK_CLOSED };

/* All that belongs to one process and one recorder. The child of a fork finds it zeroed. */
struct probe_session {
    bool has_thread_pointers; /* a C library has set up one thread's, so all threads have one that can be read */
    enum thread_base_source base_source;
    _Atomic enum desk_phase phase;
    pid_t pid;
    struct wire_desk *desk;
    int64_t tid_offset; /* of a thread's ID from its base, or 0 */
    struct probe_session *next_silenced;
    struct wire_seat *seats[MAX_SEATS];
    struct wire_seat *seat_by_base[1 << SEAT_CACHE_BITS];
    /* For io.h: whether each descriptor has been named. None from the limit on has. */
    _Atomic uint32_t descriptor_limit;
    _Atomic uint8_t descriptors[IO_MAX_DESCRIPTORS];
};

_Static_assert(offsetof(struct probe_session, has_thread_pointers) == 0, "see struct seat_path");

/* Never NULL. */
extern struct probe_session *probe_session __attribute__((visibility("hidden")));
extern struct agent_probes agent_probes __attribute__((visibility("hidden")));

/* probe_session.c */

/* Fills in agent_probes. */
void probes_init(bool is_preloaded);
/* Whether that has been done, after which the agent has to stay. */
bool probes_were_used(void);
/* Makes a desk. The recorder is called for it unless it `is_watching` through ptrace. Returns 0 or a negative errno
 * value. */
long probes_open(bool is_watching);
void probes_use_desk(struct probe_session *session, struct wire_desk *desk);
/* Goes back to having no session, and frees nothing. */
void probes_forget_session(void);
/* In the child of a fork. */
void probes_reopen(void);
/* From here on, probes do nothing. It is safe at any time. */
void probes_silence(void);
/* Frees what probes_silence has set aside. No thread may be in the agent. */
void probes_release(void);
/* The calling thread's seat, or NULL. */
struct wire_seat *seat_find(void);
/* Whether the recorder is still there. If not, probes are silenced. */
bool desk_is_live(void);
/* Gives the recorder a moment to make room. */
void desk_nap(void);
/* Has the recorder told, if a sandbox keeps the agent from its work, that something goes without probes. */
void desk_note_hindrance(void);
/* The time-stamp counter is about to be forbidden, so probes that read it are silenced. */
void probes_lose_clock(void);
/* Writes agent_probes into a new memfd, and calls the recorder with that. */
void probes_offer_state(enum call_kind kind, int fd);

static inline struct wire_seat **seat_cache_entry(struct probe_session *session, uint64_t base)
{
    return &session->seat_by_base[(uint32_t)base * SEAT_HASH_FACTOR >> (32 - SEAT_CACHE_BITS)];
}

static inline bool seat_is_of(const struct wire_seat *seat, uint64_t base)
{
    return likely(seat->thread_base == base) &&
           likely(*seat->tid_in_libc == atomic_load_explicit(&seat->tid, memory_order_relaxed));
}

/* The fast part of seat_find. Reading the base from its register would take several times as long as all the rest. */
__attribute__((always_inline)) static inline struct wire_seat *seat_cached(void)
{
    struct probe_session *session = probe_session;
    if (unlikely(!session->has_thread_pointers))
        return NULL;
    uint64_t base = arch_thread_pointer();
    struct wire_seat *seat = *seat_cache_entry(session, base);
    return likely(seat) && seat_is_of(seat, base) ? seat : NULL;
}

/* probe_stubs.c */

long stubs_make(uint64_t count);
/* Tells a new desk of the stubs that there are already. */
void stubs_publish(struct wire_desk *desk);
/* Adds the stub if need be. 0 if the pool is full. */
uint64_t stub_find(uint64_t return_address, uint64_t body);
/* The hooks by which unwinders find the pool's frame information. */
int probe_find_object(uint64_t address, void *result, int (*original)(uint64_t, void *));
int probe_iterate_objects(void *callback, void *data, int (*original)(void *, void *));

static inline uint64_t stub_hash(uint64_t return_address, uint64_t body)
{
    return (return_address + (body << 13)) * UINT64_C(0x9e3779b97f4a7c15) >> 40;
}

static inline bool stub_serves(uint64_t index, uint64_t return_address, uint64_t body)
{
    const struct stub_data *data = (const struct stub_data *)agent_probes.pool.data + index;
    return likely(atomic_load_explicit(&data->return_address, memory_order_acquire) == return_address) &&
           likely(atomic_load_explicit(&data->body, memory_order_relaxed) == body);
}

static inline bool is_in_stub(uint64_t address)
{
    return address - stub_address(agent_probes.pool.code, 0) < agent_probes.pool.count * STUB_SIZE;
}

/* probe_calls.c; the first four are routines */

ARCH_LEAN_ROUTINE void probe_count(void);
ARCH_LEAN_ROUTINE void probe_trace(void);
void probe_trace_values(void);
ARCH_LEAN_ROUTINE void probe_return(void);
/* An exception has left the innermost stub, or a longjmp is about to leave all below `stack_pointer`. */
void calls_note_unwound(void);
void calls_note_escape(uint64_t stack_pointer);
/* A thread that is cancelled or exits is about to unwind to a cleanup handler, which has that stack pointer. */
void calls_note_cleanup(uint64_t stack_pointer);
void calls_probe_replaced(enum replaced_function function, uint32_t probe);
void calls_count_replaced(enum replaced_function function);

/* probe_timers.c */

void probe_time(void);
void timers_return(struct wire_seat *seat, uint64_t slot);
void timers_unwind(struct wire_seat *seat);
void timers_escape(struct wire_seat *seat, uint64_t stack_pointer);

static inline uint64_t desk_stamp(void)
{
    const struct wire_desk *desk = probe_session->desk;
    return likely(!desk || desk->settings.uses_ticks) ? arch_ticks() : kernel_clock(CLOCK_MONOTONIC);
}

/* probe_cost.c */

long probes_measure(const struct cost_request *request);

/* probe_orders.c */

/* Has the recorder look at the process's objects, and does what it says. */
void probes_update(void);
/* For an order with no bytes. Returns 0 or a negative errno value. */
long probes_obey(struct order order);

/* probe_hooks.c; the first five are routines */

void probe_loader(void);
void probe_longjmp(void);
void probe_cancel(void);
void probe_execve(void);
void probe_vfork(void);
/* Has the recorder follow the calling thread through the exec that it is about to make. */
void probes_follow_exec(void);
void traps_catch(void);
