/* What the recorder and its agents share. Both come from one build, so none of this is a lasting format.
 * docs/agent.md tells how the parts are used. */
#pragma once

#include <linux/futex.h>

#include "arch/host.h"
#include "wire/ring.h"

/* The last byte counts the changes to this file. */
#define WIRE_MAGIC UINT64_C(0x736f6e6465000002)
#define WIRE_MEMFD_NAME "sonde-agent"

/* A robust futex that a thread of the recorder holds. The kernel clears the owner when that thread dies. */
typedef _Atomic uint32_t wire_lifeline;

static inline bool lifeline_holds(const wire_lifeline *lifeline)
{
    return atomic_load_explicit(lifeline, memory_order_relaxed) & FUTEX_TID_MASK;
}

/* The hub: one for each recording, through which preloaded agents call the recorder. */

enum call_kind {
    CALL_STARTED = 1, /* a new program offers the memfd `argument` as its link */
    CALL_FORKED,      /* so does the child of a fork */
    CALL_FLUSH,       /* mappings are about to go, so the records that refer to them must be read now */
    CALL_EXITING,     /* so is all that /proc tells of the process; `argument` says whether it has had children */
    CALL_LEAVING,     /* about to exec `name`, into which no agent can be preloaded; `argument` is the obstacle */
    /* These are made only if the hub `wants_probes`. */
    CALL_OBJECTS, /* they may have changed; the memfd `argument` holds a struct agent_probes, and takes orders */
    CALL_DESK,    /* likewise, but it is to become the desk */
    CALL_GROW,    /* the memfd `argument` is to get room for that state, which the caller's RLIMIT_FSIZE denies */
    CALL_EXEC,    /* the thread `argument` is about to exec a program that only ptrace can get into */
};

/* A box goes through these phases, which are the low bits of a counter. The recorder answers by freeing it. */
enum { BOX_FREE, BOX_CLAIMED, BOX_POSTED, BOX_PHASES = 4 };

struct wire_call {
    uint32_t kind;
    int32_t pid;
    int32_t argument;
    char name[16];
};

struct wire_box {
    _Atomic uint32_t state;
    struct wire_call call;
};

enum { WIRE_BOXES = 120 };

struct wire_hub {
    wire_lifeline lifeline;
    _Atomic uint32_t bell; /* a futex that counts the calls */
    uint64_t magic;
    uint32_t wants_probes;
    _Atomic uint32_t is_unresponsive;  /* set by an agent that gave up waiting, to spare the others the wait */
    _Atomic uint32_t was_unresponsive; /* likewise, but it stays */
    struct wire_box boxes[WIRE_BOXES];
};

/* A link: one for each program that runs in a process. The rings follow the header, one for each slot. */

enum { WIRE_MAX_SLOTS = 4096 };

struct wire_settings {
    uint64_t timer_period; /* of CPU time; 0 for no timers */
    uint32_t uses_ticks;   /* stamps come from arch_ticks, and not from CLOCK_MONOTONIC */
};

struct wire_link {
    /* From the recorder. */
    _Alignas(ARCH_PAGE_SIZE) wire_lifeline lifeline;
    _Atomic uint32_t is_paused;
    _Atomic uint64_t magic;
    struct wire_settings settings;
    uint32_t slot_limit;
    /* From the agent. */
    _Atomic uint32_t slot_count;
    uint64_t entry; /* the address of its agent_enter */

    struct ring_control rings[WIRE_MAX_SLOTS];
};

static inline size_t wire_ring_offset(uint32_t slot)
{
    return sizeof(struct wire_link) + (size_t)slot * RING_SIZE;
}

enum record_kind {
    /* The ring's records are those of the thread `value` from here on. Payload: the address of its start routine, or
     * 0. */
    RECORD_THREAD_START = 1,
    RECORD_THREAD_END,   /* struct wire_farewell */
    RECORD_EXIT,         /* likewise, for the thread that ends the process with the status `value` */
    RECORD_UNLOADED,     /* a library may have been unloaded */
    RECORD_RETIRED,      /* the program is entering a sandbox, so the agent does no more until an exec */
    RECORD_TICK,         /* struct wire_tick, then `value` bytes of stack */
    RECORD_NO_TIMER,     /* `value` is the errno value that says why */
    RECORD_TICKS_MISSED, /* `value` ticks found the ring full */
};

struct wire_farewell {
    uint64_t cpu_time;
    char name[16];
};

struct wire_tick {
    uint64_t cpu_time;
    uint64_t follows_syscall;
    uint64_t registers[ARCH_REGISTER_COUNT];
    uint64_t stack_start;
};

/* What the recorder can ask of an agent through ptrace, as the first argument of its entry point. The result is 0 or a
 * negative errno value. */
enum agent_request {
    AGENT_OPEN,  /* make a link, which the recorder takes as memfd_create returns; the argument is the signal to use */
    AGENT_ADOPT, /* follow the thread that the argument names */
    AGENT_CLOSE, /* undo all that; fails with EBUSY if the agent's code is still needed */
    AGENT_GREET_PROBES,   /* gives the address of its struct agent_probes, or EALREADY if a recorder is using that */
    AGENT_OPEN_DESK,      /* the recorder takes it as memfd_create returns */
    AGENT_OBEY,           /* the order in its state */
    AGENT_SILENCE_PROBES, /* safe at any time */
    AGENT_RELEASE_PROBES, /* frees what has been silenced; no thread may be in the agent */
    AGENT_MEASURE_PROBE,  /* only in the recorder's own process */
};

/* C libraries keep the first real-time signals for themselves, so that programs can neither block nor handle them. */
enum { WIRE_SIGNAL_GLIBC = 32, WIRE_SIGNAL_MUSL = 33 };
