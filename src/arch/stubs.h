/* Recognises the small pieces of code that only pass control on: PLT stubs, and functions that end in a jump. */
#pragma once

#include "base/cursor.h"

enum { ARCH_ELF_MACHINE = 62 }; /* EM_X86_64 */

/* A section of stubs, or any code that may hold some. */
struct plt_code {
    struct bytes bytes;
    uint64_t address;
    uint16_t machine; /* as in the ELF header */
    uint64_t got;     /* what position-independent 32-bit stubs count from */
};

struct plt_stub {
    bool has_slot;
    uint64_t slot;       /* the GOT entry that it jumps through */
    uint32_t relocation; /* without a slot: which of the PLT's relocations it asks the loader for */
};

/* The stub that holds the byte at `address`, as ld, gold, lld and mold lay them out for x86-64 and i386. */
bool plt_stub_at(const struct plt_code *code, uint64_t address, struct plt_stub *stub);
/* Whether a relocation fills its slot with what a resolver function returns. */
bool relocation_is_indirect(uint16_t machine, uint32_t type);
/* Where a function at `address` goes, if its last instruction is a direct jump. */
bool tail_jump_target(struct bytes function, uint64_t address, uint64_t *target);
