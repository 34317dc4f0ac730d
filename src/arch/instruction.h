/* A small instruction decoder for the unwinder, which cannot take a library into the target. It knows the length of
 * every instruction, where control goes next, and what compilers and assembly writers do to the stack. */
#pragma once

#include "arch/registers.h"
#include "base/cursor.h"

enum operation {
    OP_OTHER,
    OP_NOP,
    OP_ENTRY_MARK,  /* marks where an indirect call may land */
    OP_PUSH,        /* of `reg`, if that is a register */
    OP_PUSH_GLOBAL, /* of a word at a fixed address */
    OP_POP,         /* into `reg`, if that is a register */
    OP_LEAVE,       /* sp = fp, then pop fp */
    OP_ADD,         /* reg = base + offset */
    OP_LOAD,        /* reg = the word at base + offset */
    OP_STORE,       /* the word at base + offset = reg */
    OP_ALIGN,       /* reg is rounded down to a multiple of `offset` */
    OP_CLOBBER,     /* reg = something else; reliable only for what is commonly done to the stack pointer */
    OP_COMPARE,     /* of the registers `base` and `reg` */
    OP_CALL,        /* to the next instruction's address + offset, like OP_BRANCH and OP_JUMP */
    OP_CALL_INDIRECT,
    OP_BRANCH,
    OP_JUMP,
    OP_JUMP_GLOBAL, /* through a word at a fixed address, as in a PLT */
    OP_JUMP_INDIRECT,
    OP_RETURN,
    OP_TRAP,
};

enum { INSTRUCTION_MAX_SIZE = 15 };

struct instruction {
    enum operation operation;
    enum arch_register reg;
    enum arch_register base;
    int64_t offset;
    uint8_t size;
};

/* Decodes the instruction at `position`. False if there is none, or only part of one. */
bool instruction_decode(struct bytes code, uint64_t position, struct instruction *instruction);

/* Whether control never goes on to the next instruction. */
static inline bool instruction_ends_flow(const struct instruction *instruction)
{
    return instruction->operation >= OP_JUMP;
}

/* Where a direct call, branch or jump at `address` leads; for OP_JUMP_GLOBAL, where its word lies. */
static inline uint64_t instruction_target(const struct instruction *instruction, uint64_t address)
{
    return address + instruction->size + (uint64_t)instruction->offset;
}

/* The calls that may end at some position. Code cannot be read backwards with certainty, so it may be both kinds. */
struct preceding_call {
    bool indirect;
    bool direct;
    int64_t offset; /* of a direct call's target from the position */
};

struct preceding_call instruction_call_before(struct bytes code, uint64_t position);
