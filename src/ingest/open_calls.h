/* The calls that a thread has entered and not yet left. With coroutines and signal stacks they lie on several machine
 * stacks, so their slots are in no order. */
#pragma once

#include <stdbool.h>

#include "util/id_map.h"
#include "util/vec.h"

struct open_call {
    uint64_t slot;
    uint32_t frame;
    uint8_t result_type;
    bool is_tail; /* it shares the slot of the call before it */
    bool is_indexed;

    /* For the call_sums, which it is added to when it ends or a window does. */
    bool is_new;   /* its entry has not been added */
    uint64_t path; /* a hash of its frame and those of its callers */
    uint64_t self;
    uint64_t since; /* the start of what has not been added */
    uint32_t stack; /* 0 until it is needed */
};

/* Item 0 is no call: it has a slot that no record can have, and stays. */
struct open_calls {
    VEC(struct open_call) stack;
    struct id_map by_slot; /* filled only when it is asked, and never told of a call's end */
};

void open_calls_init(struct open_calls *calls);
void open_calls_deinit(struct open_calls *calls);
/* The index of the innermost call with that slot, or 0. Takes constant time on average. */
size_t open_calls_find(struct open_calls *calls, uint64_t slot);
