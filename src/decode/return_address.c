#include "decode/return_address.h"

#include "arch/encoding.h"

/* How far the stack and frame pointers are below the return address. */
struct depths {
    int64_t sp;
    int64_t fp;
    bool has_sp;
    bool has_fp;
};

static bool touches_return_address(const struct encoding *encoding, const struct depths *depths)
{
    enum { LEA = 0x8d, LONG_NOP = 0x1f, WITH_SMALL_CONSTANT = 0x83 };
    bool is_one_byte = encoding->map == MAP_ONE_BYTE;
    /* A locked operation that adds nothing to the top of the stack is a memory fence. */
    bool is_idle = is_one_byte
                       ? encoding->opcode == LEA || (encoding->opcode == WITH_SMALL_CONSTANT && !encoding->immediate)
                       : encoding->opcode == LONG_NOP;
    if (encoding->operand != OPERAND_BASED || encoding->is_vector || is_idle)
        return false;
    return (encoding->base == ARCH_SP && depths->has_sp && encoding->displacement == depths->sp) ||
           (encoding->base == ARCH_FP && depths->has_fp && encoding->displacement == depths->fp);
}

static void follow_depths(const struct instruction *instruction, struct depths *depths)
{
    enum operation operation = instruction->operation;
    bool is_from_sp = operation == OP_ADD && instruction->base == ARCH_SP && depths->has_sp;
    bool writes = operation == OP_ADD || operation == OP_LOAD || operation == OP_ALIGN || operation == OP_CLOBBER ||
                  operation == OP_POP;
    if (writes && instruction->reg == ARCH_FP) {
        depths->has_fp = is_from_sp;
        depths->fp = depths->sp - instruction->offset;
    } else if (writes && instruction->reg == ARCH_SP) {
        depths->has_sp = is_from_sp;
        depths->sp -= instruction->offset;
    }
    if (operation == OP_PUSH || operation == OP_PUSH_GLOBAL)
        depths->sp += ARCH_WORD_SIZE;
    else if (operation == OP_POP)
        depths->sp -= ARCH_WORD_SIZE;
    else if (operation == OP_LEAVE)
        depths->has_sp = depths->has_fp = false;
}

bool uses_return_address(struct bytes function)
{
    enum { FIRST_BYTES = 128 };
    struct depths depths = {.has_sp = true};
    struct instruction instruction;
    struct encoding encoding;
    for (size_t at = 0; at < FIRST_BYTES && instruction_decode(function, at, &instruction); at += instruction.size) {
        if ((encoding_read(function, at, &encoding) && touches_return_address(&encoding, &depths)) ||
            (instruction.operation == OP_POP && depths.has_sp && depths.sp == 0))
            return true;
        /* A call may never return, and what follows it then has another depth. */
        if (instruction_ends_flow(&instruction) || instruction.operation == OP_CALL ||
            instruction.operation == OP_CALL_INDIRECT)
            break;
        follow_depths(&instruction, &depths);
    }
    return false;
}
