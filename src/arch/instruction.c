#include "arch/instruction.h"

#include "arch/encoding.h"

static struct instruction plain(enum operation operation, int64_t offset)
{
    return (struct instruction){operation, ARCH_NO_REGISTER, ARCH_NO_REGISTER, offset};
}

static struct instruction on_register(enum operation operation, enum arch_register reg)
{
    return (struct instruction){operation, reg, ARCH_NO_REGISTER};
}

static struct instruction classify_move(const struct encoding *encoding)
{
    enum arch_register reg = register_of(opcode_extension(encoding), encoding->rex & REX_R);
    bool between_registers = encoding->operand == OPERAND_REGISTER;
    bool is_simple = encoding->rex & REX_W && (between_registers || encoding->operand == OPERAND_BASED);
    if (encoding->opcode != 0x89) {
        enum operation operation = encoding->opcode == 0x8d || between_registers ? OP_ADD : OP_LOAD;
        return (struct instruction){is_simple ? operation : OP_CLOBBER, reg, encoding->base, encoding->displacement};
    }
    if (between_registers)
        return (struct instruction){is_simple ? OP_ADD : OP_CLOBBER, encoding->base, reg};
    return (struct instruction){is_simple ? OP_STORE : OP_OTHER, reg, encoding->base, encoding->displacement};
}

static struct instruction classify_arithmetic_with_constant(const struct encoding *encoding)
{
    enum { ADD = 0, AND = 4, SUBTRACT = 5, COMPARE_ONLY = 7 };
    unsigned which = opcode_extension(encoding);
    if (encoding->operand != OPERAND_REGISTER || which == COMPARE_ONLY)
        return plain(OP_OTHER, 0);
    if (encoding->rex & REX_W && which == AND && encoding->immediate < 0)
        return (struct instruction){OP_ALIGN, encoding->base, encoding->base, -encoding->immediate};
    if (!(encoding->rex & REX_W) || (which != ADD && which != SUBTRACT))
        return on_register(OP_CLOBBER, encoding->base);
    return (struct instruction){OP_ADD, encoding->base, encoding->base,
                                which == ADD ? encoding->immediate : -encoding->immediate};
}

/* Clearing the stack pointer's low byte is how gcc aligns a frame to 256 bytes. Without REX, this would be ah. */
static struct instruction classify_byte_write(const struct encoding *encoding, enum arch_register reg)
{
    return encoding->rex && reg == ARCH_SP ? (struct instruction){OP_ALIGN, reg, reg, 256} : plain(OP_OTHER, 0);
}

static struct instruction classify_group_ff(const struct encoding *encoding)
{
    bool is_global = encoding->operand == OPERAND_GLOBAL;
    switch (opcode_extension(encoding)) {
    case 2:
        return plain(OP_CALL_INDIRECT, 0);
    case 4:
        return is_global ? plain(OP_JUMP_GLOBAL, encoding->displacement) : plain(OP_JUMP_INDIRECT, 0);
    case 6:
        return plain(is_global ? OP_PUSH_GLOBAL : OP_PUSH, 0);
    default:
        return plain(OP_OTHER, 0);
    }
}

static struct instruction classify_one_byte(const struct encoding *encoding)
{
    switch (encoding->opcode) {
    case 0x01: /* add, and, sub, xor and xchg, into the ModRM operand */
    case 0x21:
    case 0x29:
    case 0x31:
    case 0x87:
        return on_register(encoding->operand == OPERAND_REGISTER ? OP_CLOBBER : OP_OTHER, encoding->base);
    case 0x03: /* add, and, sub and xor, into the register */
    case 0x23:
    case 0x2b:
    case 0x33:
        return on_register(OP_CLOBBER, register_of(opcode_extension(encoding), encoding->rex & REX_R));
    case 0x30:
        return classify_byte_write(encoding, encoding->operand == OPERAND_REGISTER ? encoding->base : ARCH_NO_REGISTER);
    case 0xb0 ... 0xb7:
        return classify_byte_write(encoding, register_of(encoding->opcode, encoding->rex & REX_B));
    case 0x39:
        return (struct instruction){encoding->operand == OPERAND_REGISTER ? OP_COMPARE : OP_OTHER,
                                    register_of(opcode_extension(encoding), encoding->rex & REX_R), encoding->base};
    case 0x50 ... 0x57:
        return on_register(OP_PUSH, register_of(encoding->opcode, encoding->rex & REX_B));
    case 0x58 ... 0x5f:
        return on_register(OP_POP, register_of(encoding->opcode, encoding->rex & REX_B));
    case 0x68:
    case 0x6a:
    case 0x9c:
        return plain(OP_PUSH, 0);
    case 0x8f:
    case 0x9d:
        return plain(OP_POP, 0);
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
        return plain(OP_BRANCH, encoding->immediate);
    case 0x81:
    case 0x83:
        return classify_arithmetic_with_constant(encoding);
    case 0x89:
    case 0x8b:
    case 0x8d:
        return classify_move(encoding);
    case 0x90:
        return plain(encoding->rex & REX_B ? OP_OTHER : OP_NOP, 0);
    case 0xc2:
    case 0xc3:
        return plain(OP_RETURN, 0);
    case 0xc8:
        return on_register(OP_CLOBBER, ARCH_SP);
    case 0xc9:
        return plain(OP_LEAVE, 0);
    case 0xcc:
    case 0xf4:
        return plain(OP_TRAP, 0);
    case 0xe8:
        return plain(OP_CALL, encoding->immediate);
    case 0xe9:
    case 0xeb:
        return plain(OP_JUMP, encoding->immediate);
    case 0xff:
        return classify_group_ff(encoding);
    default:
        return plain(OP_OTHER, 0);
    }
}

static struct instruction classify_two_byte(const struct encoding *encoding)
{
    switch (encoding->opcode) {
    case 0x0b:
    case 0xb9:
        return plain(OP_TRAP, 0);
    case 0x1e:
        return plain(encoding->modrm == 0xfa ? OP_ENTRY_MARK : OP_OTHER, 0);
    case 0x1f:
        return plain(OP_NOP, 0);
    case 0x80 ... 0x8f:
        return plain(OP_BRANCH, encoding->immediate);
    default:
        return plain(OP_OTHER, 0);
    }
}

bool instruction_decode(struct bytes code, uint64_t position, struct instruction *instruction)
{
    struct encoding encoding;
    if (!encoding_read(code, position, &encoding))
        return false;
    if (encoding.is_vector || encoding.map > MAP_0F)
        *instruction = plain(OP_OTHER, 0);
    else
        *instruction = encoding.map == MAP_0F ? classify_two_byte(&encoding) : classify_one_byte(&encoding);
    instruction->size = encoding.size;
    return true;
}

struct preceding_call instruction_call_before(struct bytes code, uint64_t position)
{
    enum { SHORTEST_CALL = 2, LONGEST_CALL = 7 }; /* prefixes aside, which change nothing here */
    struct preceding_call call = {0};
    for (unsigned size = SHORTEST_CALL; size <= LONGEST_CALL && size <= position && position <= code.size; size++) {
        uint8_t opcode = code.data[position - size];
        struct instruction instruction;
        if ((opcode != 0xe8 && opcode != 0xff) || !instruction_decode(code, position - size, &instruction) ||
            instruction.size != size)
            continue;
        call.indirect |= instruction.operation == OP_CALL_INDIRECT;
        if (instruction.operation == OP_CALL) {
            call.direct = true;
            call.offset = instruction.offset;
        }
    }
    return call;
}
