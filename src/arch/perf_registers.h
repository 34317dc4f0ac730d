/* The user registers in a perf_event sample. */
#pragma once

#include "arch/registers.h"
#include "base/cursor.h"

/* For sample_regs_user: the general registers and the pc, without the flags and segments. */
#define ARCH_PERF_REGISTER_MASK UINT64_C(0xff01ff)

static inline void arch_read_perf_registers(struct cursor *cursor, struct registers *registers)
{
    static const uint8_t ORDER[] = {ARCH_RAX, ARCH_RBX, ARCH_RCX, ARCH_RDX, ARCH_RSI, ARCH_RDI,
                                    ARCH_RBP, ARCH_RSP, ARCH_RIP, ARCH_R8,  ARCH_R9,  ARCH_R10,
                                    ARCH_R11, ARCH_R12, ARCH_R13, ARCH_R14, ARCH_R15};
    for (size_t i = 0; i < COUNT_OF(ORDER); i++)
        registers_set(registers, ORDER[i], cursor_u64(cursor));
}
