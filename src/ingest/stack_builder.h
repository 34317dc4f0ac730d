/* Makes a whole stack from a thread's registers and a copy of the top of its stack.
 *
 * Frames beyond the copy come from the thread's memory as it is a moment later, with every return slot verified. If it
 * has moved on by then, they come from its previous stack, provided that holds the copy's outermost frame at the same
 * place. Failing both, the stack is rooted in [truncated]. */
#pragma once

#include "ingest/ingest.h"
#include "unwind/walk.h"

struct placed_frame {
    struct run_address address;
    uint64_t stack_pointer;
    uint32_t stack; /* the ID of the stack that ends in this frame */
};

/* A thread's last whole stack. A zeroed one is empty. */
struct stack_history {
    VEC(struct placed_frame) frames; /* outermost first */
    uint64_t time;                   /* when its outermost frame was seen */
    uint32_t generation;             /* of the address space */
};

void stack_history_deinit(struct stack_history *history);

struct stack_sample {
    pid_t tid;
    uint64_t time;
    struct registers registers; /* the pc and the stack pointer are enough */
    struct stack_window copy;
    struct address_space *space;
    struct stack_history *history;
    /* Optional. Does to what is read of the stack later what has been done to the copy. */
    void (*prepare)(void *context, uint8_t *bytes, size_t size);
    void *context;
};

struct stack_builder {
    struct ingest *ingest;
    struct unwinder unwinder;
    /* Reads a thread's memory as it is now, and returns the count. NULL if the threads are not alive. */
    size_t (*read_memory)(pid_t tid, uint64_t address, void *data, size_t size);
    uint64_t now; /* set by the caller, on the samples' clock */

    uint64_t live_walks; /* stacks that went beyond the copy */
    uint64_t recalled;   /* those that had to be finished from an earlier stack */

    const struct stack_sample *sample; /* while it is being built */
    void *cache_memory;
    uint8_t *window;
    VEC(struct placed_frame) frames; /* innermost first */
};

void stack_builder_init(struct stack_builder *builder, struct ingest *ingest);
void stack_builder_deinit(struct stack_builder *builder);

/* The ID of the sample's stack. */
uint32_t stack_builder_build(struct stack_builder *builder, const struct stack_sample *sample);
