/* The host's general registers, numbered as DWARF numbers them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifndef __x86_64__
#error "sonde runs on x86-64"
#endif

enum arch_register {
    ARCH_RAX,
    ARCH_RDX,
    ARCH_RCX,
    ARCH_RBX,
    ARCH_RSI,
    ARCH_RDI,
    ARCH_RBP,
    ARCH_RSP,
    ARCH_R8,
    ARCH_R9,
    ARCH_R10,
    ARCH_R11,
    ARCH_R12,
    ARCH_R13,
    ARCH_R14,
    ARCH_R15,
    ARCH_RIP,
    ARCH_REGISTER_COUNT,

    ARCH_FP = ARCH_RBP,
    ARCH_SP = ARCH_RSP,
    ARCH_PC = ARCH_RIP,
    ARCH_RESULT = ARCH_RAX,
    ARCH_NO_REGISTER = ARCH_REGISTER_COUNT,
};

enum {
    ARCH_WORD_SIZE = 8,
    ARCH_STACK_ALIGNMENT = 16, /* at a call */
    ARCH_RED_ZONE_SIZE = 128,  /* what a function may use below the stack pointer */
    /* The registers that a function hands back to its caller as it found them. */
    ARCH_PRESERVED_COUNT = 6,
    ARCH_PRESERVED_MASK = 1 << ARCH_RBP | 1 << ARCH_RBX | 1 << ARCH_R12 | 1 << ARCH_R13 | 1 << ARCH_R14 | 1 << ARCH_R15,
    ARCH_FP_INDEX = 0,
};

/* The preserved register with the given index. */
static inline enum arch_register arch_preserved(unsigned index)
{
    static const uint8_t preserved[ARCH_PRESERVED_COUNT] = {ARCH_RBP, ARCH_RBX, ARCH_R12, ARCH_R13, ARCH_R14, ARCH_R15};
    return (enum arch_register)preserved[index];
}

struct registers {
    uint64_t values[ARCH_REGISTER_COUNT];
    uint32_t known; /* a bit for each register whose value holds */
};

static inline void registers_set(struct registers *registers, enum arch_register which, uint64_t value)
{
    registers->values[which] = value;
    registers->known |= 1U << which;
}

/* They survive the call. vfork keeps its return address in one of them. */
static inline void registers_set_system_call_arguments(struct registers *registers, const uint64_t arguments[6])
{
    static const uint8_t order[] = {ARCH_RDI, ARCH_RSI, ARCH_RDX, ARCH_R10, ARCH_R8, ARCH_R9};
    for (unsigned i = 0; i < sizeof order; i++)
        registers_set(registers, (enum arch_register)order[i], arguments[i]);
}

static inline bool registers_have(const struct registers *registers, enum arch_register which)
{
    return registers->known >> which & 1;
}
