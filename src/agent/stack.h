/* Unwinds the calling thread's own stack, often. What an address needs is boiled down to a step of a few instructions,
 * and the outer part of the thread's last stack is verified, which is cheaper than unwinding it again. */
#pragma once

#include "agent/probe.h"
#include "unwind/walk.h"

enum step_kind {
    STEP_FROM_SP = 1,
    STEP_FROM_FP,
    STEP_TO_NOWHERE, /* the thread's first frame */
    STEP_UNKNOWN,
    STEP_BY_UNWINDER, /* such as a signal frame */
};

/* How to get from a return address to the next. */
struct step {
    uint64_t pc;
    int32_t offset; /* of the CFA */
    uint8_t kind;
    uint8_t fp_depth; /* how many words below the CFA the caller's frame pointer lies, or 0 */
};

struct tracked_frame {
    uint64_t slot;
    uint64_t word;          /* that it holds, which may be a stub's address */
    uint64_t frame_pointer; /* 0 if the frame does not rest on it */
    uint64_t return_address;
    uint64_t frame_pointer_slot; /* where its callee has saved the frame pointer, or 0 if that left it alone */
};

enum { STEP_CACHE_BITS = 13, TRACKER_STACK_SIZE = 64 * 1024, TRACKER_RULES = 2048 };

/* One thread's. Its pages take memory only once they are used. */
struct stack_tracker {
    volatile bool is_busy;
    bool is_cut;
    int32_t tid;
    uint64_t generation; /* of the modules */
    uint64_t readable_start;
    uint64_t readable_end;
    size_t depth;
    struct rule_cache *rules;
    struct step steps[1 << STEP_CACHE_BITS];
    struct tracked_frame frames[MAX_STACK_DEPTH]; /* outermost first */
    struct tracked_frame fresh[MAX_STACK_DEPTH];  /* innermost first */
    uint8_t copy[32 * 1024];
    _Alignas(64) uint8_t stack[TRACKER_STACK_SIZE];
    _Alignas(64) uint8_t rule_memory[];
};

/* stack.c */

/* NULL if there is no memory. */
struct stack_tracker *tracker_of(struct wire_seat *seat);
void tracker_destroy(struct stack_tracker *tracker);
/* Makes `frames` the stack of the call's caller, and returns how many of the outermost have stayed as they were. */
size_t tracker_update(struct stack_tracker *tracker, struct call_place place);
/* Whether the stack can be read from `start` up to `end`. */
bool tracker_can_read(struct stack_tracker *tracker, uint64_t start, uint64_t end);

/* stack_rules.c; these run on the tracker's own stack, since the thread's may be nearly full */

void step_compile(struct stack_tracker *tracker, struct step *step, uint64_t pc);
/* Takes `walk` to its caller. WALK_FULL means that it did. */
enum walk_end step_by_unwinder(struct stack_tracker *tracker, struct walk *walk);

/* stack_modules.c */

extern _Atomic uint64_t modules_generation;
long modules_add(const struct wire_module *module);
/* Those in the mapping that starts there, or all for 0. */
void modules_drop(uint64_t mapping);
bool modules_find_code(void *unused, struct run_address address, struct code_region *region);

/* Where a word of the stack really returns to. */
static inline uint64_t behind_stub(uint64_t word)
{
    if (likely(!is_in_stub(word)))
        return word;
    const struct stub_data *data = (const struct stub_data *)agent_probes.pool.data;
    return data[(word - stub_address(agent_probes.pool.code, 0)) / STUB_SIZE].return_address;
}
