/* Finds what machine code refers to, fast enough to go through all of a large program. */
#pragma once

#include "base/cursor.h"

enum flow {
    FLOW_ONWARD,
    FLOW_NOP,
    FLOW_BREAKPOINT,
    FLOW_END,      /* control does not reach the next instruction */
    FLOW_COMPUTED, /* nor here, and it may go wherever a table says */
};

enum reference {
    REFERENCE_NONE,
    REFERENCE_BRANCH, /* or a jump; the distance is the instruction's last field */
    REFERENCE_CALL,
    REFERENCE_ADDRESS,  /* it takes the target's address, relative to its own */
    REFERENCE_SLOT,     /* it loads a word from there, or jumps through it */
    REFERENCE_CONSTANT, /* a number that may be an address, if the code is linked for a fixed place */
};

struct code_step {
    uint64_t target;
    enum flow flow;
    enum reference reference;
    uint8_t size;
    uint8_t field_size; /* of a branch's distance */
};

/* Of the instruction that `code`, which lies at `address`, has at `position`. False if there is none. */
bool code_step_read(struct bytes code, uint64_t address, uint64_t position, struct code_step *step);
/* Whether the code does nothing but jump through a word at a fixed address, as a PLT stub does. */
bool stub_slot(struct bytes code, uint64_t address, uint64_t *slot);

/* `source` is some byte of the instruction. */
typedef void far_reference_sink(void *context, uint64_t source, uint64_t target, bool is_branch);
/* Reports every branch, call and taken address with a distance of four bytes. It decodes nothing, which makes it ten
 * times as fast as reading each step, and so it also reports bytes that only look like one. */
void far_references_guess(struct bytes code, uint64_t address, far_reference_sink *sink, void *context);
