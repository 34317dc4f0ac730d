/* Rewrites an instruction so that it does at another address what it did at its own. The copy changes no register and
 * no flag that the original leaves alone. */
#pragma once

#include "base/cursor.h"

enum movable_kind {
    MOVABLE_PLAIN,
    MOVABLE_ENTRY_MARK, /* plain too */
    MOVABLE_OPERAND,    /* has an operand at `target`, relative to itself */
    /* These go to `target`. */
    MOVABLE_JUMP,
    MOVABLE_BRANCH,
    MOVABLE_LOOP,        /* a branch that has no long form */
    MOVABLE_TRANSACTION, /* a branch that has only a long form */
    /* The copy of a call pushes the original's return address, and jumps. */
    MOVABLE_CALL,
    MOVABLE_CALL_INDIRECT,
    /* A thread may sleep in it and be sent back to its start, or a signal handler may look at its address. */
    MOVABLE_NOT,
};

struct movable {
    const uint8_t *bytes;
    uint64_t address;
    uint64_t target;
    enum movable_kind kind;
    uint8_t size;
    uint8_t field;    /* where the distance to `target` lies, or 0 */
    uint8_t modrm;    /* where that byte lies */
    bool ends_flow;   /* control does not go on to the next instruction, unless by a return */
    bool is_on_stack; /* its operand counts from the stack pointer */
    bool may_fault;   /* it reads or writes through a pointer other than those that Go's code can trust */
};

/* Zydis, which is loaded only for as long as it is needed. */
struct decoder;

/* NULL if the library is not installed. */
struct decoder *decoder_create(void);
void decoder_destroy(struct decoder *decoder);

/* The instruction at the start of `code`, which is borrowed. */
bool movable_read(const struct decoder *decoder, struct bytes code, uint64_t address, struct movable *movable);

static inline bool movable_is_branch(const struct movable *movable)
{
    return movable->kind >= MOVABLE_JUMP && movable->kind <= MOVABLE_TRANSACTION;
}

static inline bool movable_is_call(const struct movable *movable)
{
    return movable->kind == MOVABLE_CALL || movable->kind == MOVABLE_CALL_INDIRECT;
}

uint32_t movable_copy_size(const struct movable *movable);

/* Run-time addresses. */
struct copy_site {
    uint64_t address;
    uint64_t target;
    uint64_t original_end;
};

/* False if the target is out of reach. */
bool movable_write_copy(const struct movable *movable, struct copy_site site, uint8_t *code);

/* What a thread that stands within a copy would be doing in the original. */
struct copy_origin {
    uint64_t address;
    uint32_t pushed;
};

struct copy_origin movable_origin(const struct movable *movable, uint32_t offset);
