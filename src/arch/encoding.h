/* Splits an instruction into its fields, without asking what it does. */
#pragma once

#include "arch/instruction.h"

enum opcode_map { MAP_ONE_BYTE, MAP_0F, MAP_0F38, MAP_0F3A, MAP_XOP_8 = 8, MAP_XOP_A = 10 };
enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
enum operand_kind { OPERAND_REGISTER, OPERAND_BASED, OPERAND_GLOBAL, OPERAND_COMPUTED };

struct encoding {
    unsigned map;
    uint8_t opcode;
    uint8_t rex;
    bool short_operands;
    bool short_addresses;
    bool is_vector;
    uint8_t modrm;
    enum operand_kind operand;
    enum arch_register base; /* of OPERAND_REGISTER and OPERAND_BASED */
    int64_t displacement;
    int64_t immediate;
    uint8_t size;
};

/* False if there is no instruction at `position`, or only part of one. */
bool encoding_read(struct bytes code, uint64_t position, struct encoding *encoding);

static inline enum arch_register register_of(unsigned low_bits, bool extended)
{
    static const uint8_t low[] = {ARCH_RAX, ARCH_RCX, ARCH_RDX, ARCH_RBX, ARCH_RSP, ARCH_RBP, ARCH_RSI, ARCH_RDI};
    return (enum arch_register)(extended ? ARCH_R8 + (low_bits & 7) : low[low_bits & 7]);
}

static inline unsigned opcode_extension(const struct encoding *encoding)
{
    return encoding->modrm >> 3 & 7;
}
