/* What the recorder and its agents share about probes. docs/probes.md tells how the parts are used. */
#pragma once

#include "arch/probe_counter.h"
#include "wire/calls.h"
#include "wire/events.h"
#include "wire/locks.h"
#include "wire/protocol.h"

/* What a trampoline's prelude calls in the agent. */
enum probe_routine {
    ROUTINE_COUNT,
    ROUTINE_TRACE,
    ROUTINE_TRACE_VALUES, /* its operand has an index into the desk's `values` above the probe's ID */
    ROUTINE_TIME,
    /* Hooks on functions of the C library and the loader. */
    ROUTINE_LOADER,
    ROUTINE_LONGJMP,
    ROUTINE_CANCEL,
    ROUTINE_EXECVE,
    ROUTINE_VFORK,
    ROUTINE_FIND_OBJECT,
    ROUTINE_ITERATE_OBJECTS,
    /* Those of collectors (agent/hook.h). */
    ROUTINE_FIRST_OF_COLLECTORS,
    ROUTINE_HEAP,
    ROUTINE_HEAP_SAMPLE,
    ROUTINE_HEAP_SAMPLE_FREE,
    ROUTINE_IO,
    ROUTINE_LOCK,
    ROUTINE_UNLOCK,
    ROUTINE_LOCK_WAIT,
    ROUTINE_LOCK_SIGNAL,
    ROUTINE_LOCK_FORGET,
    ROUTINE_KINDS = 24
};

/* The functions of the C library that a preloaded agent has overwritten. It counts their calls itself. */
enum replaced_function { REPLACED_EXECVE, REPLACED_EXECVEAT, REPLACED_FEXECVE, REPLACED_EXIT, REPLACED_FUNCTIONS };

/* Return stubs, one for each pair of a call site and a probe. They are never freed, since a stack may hold one. */
struct stub_pool {
    uint64_t code;
    uint64_t data;  /* an array of struct stub_data */
    uint64_t count; /* a power of two, or 0 */
};

struct stub_data {
    _Atomic uint64_t body;
    _Atomic uint64_t return_address;
};

/* The recorder answers CALL_OBJECTS with a file of these, which the agent obeys up to the first that fails. */
enum order_kind {
    ORDER_END,
    ORDER_MAP, /* code, where nothing is */
    ORDER_UNMAP,
    ORDER_WRITE, /* the bytes that follow, which are padded to whole words */
    ORDER_LIST_REGION,
    ORDER_CATCH_TRAPS,
    ORDER_MAKE_STUBS, /* `size` of them, unless there are some */
    ORDER_OPEN_DESK,
    ORDER_COUNT_REPLACED, /* the function `address`, as the probe `size` */
    ORDER_ADD_MODULE,     /* the struct wire_module that follows */
    ORDER_DROP_MODULES,   /* those of the mapping at `address`, or all for 0 */
    ORDER_NAME_LAYOUT,    /* `address` */
};

struct order {
    uint32_t kind;
    uint32_t size;
    uint64_t address;
};

static inline bool order_has_bytes(struct order order)
{
    return order.kind == ORDER_WRITE || order.kind == ORDER_ADD_MODULE;
}

/* By the link. */
struct wire_range {
    uint64_t address;
    uint64_t size;
};

enum { WIRE_CODE_SEGMENTS = 4 };

/* Where the agent finds an object's code and its unwind tables. */
struct wire_module {
    uint64_t mapping;
    uint64_t bias;
    uint64_t entry;
    struct wire_range code[WIRE_CODE_SEGMENTS]; /* in order of address; those left over are empty */
    struct wire_range frames;
    struct wire_range frames_header; /* empty unless it has a search table */
};

enum { MAX_REGIONS = 1000 };

/* All that a recorder needs to know of an agent's probes. It outlasts recorders, and is inherited by fork. */
struct agent_probes {
    uint64_t routines[ROUTINE_KINDS];
    uint64_t address; /* of this */
    uint64_t entry;   /* of agent_enter */
    uint64_t code_start;
    uint64_t code_end;
    uint64_t is_preloaded;
    struct seat_path seat_path;
    uint64_t layout;  /* the recorder's name for the probes that are in place */
    uint64_t failure; /* the errno value that stopped the last orders */
    uint64_t fetches; /* how often it has asked for orders and is done with them */
    struct stub_pool pool;
    _Atomic uint64_t unwinder_visits;
    _Atomic int64_t stubs_awaiting_cleanup; /* an exception's search has passed them, and its unwinding has not */
    char hub_path[64];                      /* from the recorder, to an injected agent */
    struct order order;                     /* likewise, for AGENT_OBEY */
    struct wire_module module;              /* the bytes of that order */
    uint64_t regions[MAX_REGIONS];          /* addresses of struct region_header, among zeros */
};

#define REGION_MAGIC UINT64_C(0x736f6e6465706231)

/* A region holds the trampolines of one object, and all that a later recorder needs to take them out. */
struct region_header {
    uint64_t magic;
    uint64_t size;
    uint64_t key; /* a hash of what was asked for */
    /* Offsets from the header, and counts. */
    uint32_t traps; /* pairs of addresses: a breakpoint, and where to go on; sorted */
    uint32_t trap_count;
    uint32_t island_pages;
    uint32_t island_page_count;
    uint32_t log;            /* of the patches; it runs to the end */
    uint32_t is_active;      /* they may be in place */
    uint64_t errno_location; /* the function of that name in the object, or 0 */
    uint64_t routines[ROUTINE_KINDS];
};

/* A desk is the memory that one process shares with the recorder. It has a seat for each thread that meets a probe. */

enum {
    MAX_SEATS = 4096,
    MAX_VALUE_LISTS = 256,
    CALL_RING_RECORDS = 128 * 1024,
    MAX_TIMERS = 16384,
    PUBLISHED_STUBS = 32768,
    MAX_AWAITED = 65536
};

enum desk_mode { DESK_TRACES, DESK_TIMERS, DESK_CPU_TIMERS };

struct desk_settings {
    uint32_t mode;
    uint32_t uses_ticks; /* stamps come from arch_ticks, and not from CLOCK_MONOTONIC */
    uint32_t can_read_thread_base;
    uint32_t traces_calls;
    struct value_types values[MAX_VALUE_LISTS];
};

/* The argument of AGENT_MEASURE_PROBE, which gives the stamps that the routine adds to COST_CALLS calls. */
enum { COST_CALLS = 1000 };
struct cost_request {
    enum probe_routine routine;
    bool counts_in_line;
    const struct desk_settings *settings;
};

struct wire_desk {
    _Alignas(ARCH_PAGE_SIZE) wire_lifeline lifeline;
    _Atomic uint64_t magic;
    struct desk_settings settings;
    uint32_t seat_limit;
    _Atomic uint32_t roll_calls; /* at which the recorder has looked for threads that have ended */
    /* From the agent. */
    _Atomic uint32_t seat_count;
    _Atomic uint32_t has_new_objects; /* and no hub to tell that to */
    _Atomic uint64_t lost;            /* calls by threads that found no seat */
    _Atomic uint32_t wants_roll_call;
    _Atomic uint32_t was_hindered; /* by a sandbox, from timing or from following a child or a library */
    struct stub_pool pool;
    /* For samples that are read after the process has gone. Stubs share a place if there are more. */
    _Atomic uint64_t stubs[PUBLISHED_STUBS];
};

enum { PUBLISHED_ADDRESS_BITS = 56 };

static inline void desk_publish_stub(struct wire_desk *desk, uint64_t index, uint64_t return_address)
{
    atomic_store_explicit(&desk->stubs[index % PUBLISHED_STUBS],
                          index / PUBLISHED_STUBS << PUBLISHED_ADDRESS_BITS | return_address, memory_order_relaxed);
}

/* The stub's return address, or 0. */
static inline uint64_t desk_published_stub(const struct wire_desk *desk, uint64_t index)
{
    uint64_t address = desk->stubs[index % PUBLISHED_STUBS] ^ index / PUBLISHED_STUBS << PUBLISHED_ADDRESS_BITS;
    return address >> PUBLISHED_ADDRESS_BITS ? 0 : address;
}

/* A timer's `sequence` goes through these for each outermost call. */
enum timer_phase { TIMER_STARTING = 1, TIMER_RUNNING, TIMER_STOPPING, TIMER_PHASES };

/* One function in one thread. Times are stamps. Only `calls` may change while `sequence` is even. */
struct wire_timer {
    _Alignas(64) _Atomic uint64_t calls;
    _Atomic uint64_t sequence;
    uint64_t slot; /* of the outermost call; 0 while none is running */
    uint64_t start;
    uint64_t wall; /* of the calls that have ended, like `longest` and `cpu` */
    uint64_t longest;
    uint64_t cpu_start;
    uint64_t cpu;
};

/* Where a call was made. */
struct call_place {
    uint64_t slot;
    uint64_t frame_pointer;
};

struct wire_seat;
struct pending_call;
typedef void return_handler(struct wire_seat *seat, const struct pending_call *call, uint64_t result, bool was_left);

/* A hooked call whose return is awaited. Only the agent looks at these. */
enum { MAX_PENDING_CALLS = 32 };
struct pending_call {
    struct call_place place;
    return_handler *on_return;
    int64_t open_stubs; /* the seat's, with its own */
    uint64_t values[8];
};

/* The recorder frees a seat once its thread has gone. */
struct wire_seat {
    _Alignas(ARCH_PAGE_SIZE) uint64_t thread_base;
    const int32_t *tid_in_libc; /* tells the thread from a later one with the same base */
    _Atomic int32_t tid;        /* 0 in a free seat, and negative in one that is being taken */
    uint32_t running_count;     /* of timers */
    uint64_t head;              /* counts records, of which the last few may not be sealed yet */
    uint64_t limit;             /* up to here the ring has room, and the fast path applies */
    int64_t open_stubs;
    int64_t escaped_stubs; /* how many of those seem to have been left by longjmp */
    bool is_timing;
    bool traces_calls;
    volatile bool is_busy; /* with its timers, so a signal handler must keep off them */
    uint32_t awaited_count;
    uint32_t pending_count;
    uint64_t event_head; /* counts units */
    uint64_t event_limit;
    struct stack_tracker *tracker; /* the agent's; it stays with the seat */
    _Alignas(64) _Atomic uint64_t tail;
    _Atomic uint64_t event_tail;
    _Alignas(64) struct pending_call pending[MAX_PENDING_CALLS];
    /* For collectors to keep what they need of a thread. The recorder clears it with the seat. */
    uint64_t heap_words[8];
    uint64_t io_words[8];
    struct lock_seat locks;
    /* The open calls whose results are wanted, outermost first: the slot, and in three bits below it the type. */
    _Alignas(64) uint64_t awaited[MAX_AWAITED];

    _Alignas(ARCH_PAGE_SIZE) struct event_header events[EVENT_RING_UNITS];
    uint32_t lock_orders[1 << LOCK_ORDER_BITS]; /* hashes of those that have been written */
    uint64_t counts[MAX_PROBES];
    union {
        struct call_record ring[CALL_RING_RECORDS];
        struct {
            struct wire_timer timers[MAX_TIMERS];
            uint32_t running[MAX_TIMERS]; /* outermost first */
        };
    };
};

_Static_assert(offsetof(struct wire_seat, tid_in_libc) == 8 && offsetof(struct wire_seat, tid) == 16,
               "see struct seat_path");

static inline size_t wire_seat_offset(uint32_t seat)
{
    return sizeof(struct wire_desk) + seat * sizeof(struct wire_seat);
}

/* What the seal of a record at this position holds between the stamp and the kind. A ring of zeros is a lap behind. */
static inline uint64_t call_lap_bits(uint64_t position)
{
    return (position / CALL_RING_RECORDS + 1) % (1 << CALL_LAP_BITS) << CALL_KIND_BITS;
}
