#include "arch/instruction.h"

/* What follows each opcode, sixteen opcodes to a line:
 *   .  nothing        b  a byte      w  two bytes    z  two or four bytes    v  two, four or eight bytes
 *   m  ModRM          B  ModRM, b    Z  ModRM, z     t, T  ModRM, and b or z if it is TEST
 *   d  four bytes     a  an address  e  three bytes  p  it is a prefix       x  it is invalid, or an escape */
static const char one_byte_forms[] = "mmmmbzxxmmmmbzxx"
                                     "mmmmbzxxmmmmbzxx"
                                     "mmmmbzpxmmmmbzpx"
                                     "mmmmbzpxmmmmbzpx"
                                     "pppppppppppppppp"
                                     "................"
                                     "xxxmppppzZbB...."
                                     "bbbbbbbbbbbbbbbb"
                                     "BZxBmmmmmmmmmmmm"
                                     "..........x....."
                                     "aaaa....bz......"
                                     "bbbbbbbbvvvvvvvv"
                                     "BBw.xxBZe.w..bx."
                                     "mmmmxxx.mmmmmmmm"
                                     "bbbbbbbbddxb...."
                                     "p.pp..tT......mm";
static const char two_byte_forms[] = "mmmmx.....x.xm.B"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmxxxxmmmmmmmm"
                                     "......x.xxxxxxxx"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "BBBBmmm.mmmmmmmm"
                                     "dddddddddddddddd"
                                     "mmmmmmmmmmmmmmmm"
                                     "...mBmmm...mBmmm"
                                     "mmmmmmmmmmBmmmmm"
                                     "mmBmBBBm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm";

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
};

static enum arch_register register_of(unsigned low_bits, bool extended)
{
    static const uint8_t low[] = {ARCH_RAX, ARCH_RCX, ARCH_RDX, ARCH_RBX, ARCH_RSP, ARCH_RBP, ARCH_RSI, ARCH_RDI};
    return (enum arch_register)(extended ? ARCH_R8 + (low_bits & 7) : low[low_bits & 7]);
}

static unsigned opcode_extension(const struct encoding *encoding)
{
    return encoding->modrm >> 3 & 7;
}

static int64_t read_signed(struct cursor *cursor, unsigned size)
{
    unsigned spare_bits = 64 - 8 * size;
    return size ? (int64_t)(cursor_unsigned(cursor, size) << spare_bits) >> spare_bits : 0;
}

/* Returns the first byte that is not a prefix. */
static uint8_t read_prefixes(struct cursor *cursor, struct encoding *encoding)
{
    uint8_t byte = cursor_u8(cursor);
    for (; one_byte_forms[byte] == 'p'; byte = cursor_u8(cursor)) {
        encoding->rex = (byte & 0xf0) == 0x40 ? byte : 0;
        encoding->short_operands |= byte == 0x66;
        encoding->short_addresses |= byte == 0x67;
    }
    return byte;
}

static void read_opcode(struct cursor *cursor, struct encoding *encoding)
{
    uint8_t first = read_prefixes(cursor, encoding);
    struct cursor ahead = *cursor;
    uint8_t second = cursor_u8(&ahead);
    bool is_xop = first == 0x8f && (second & 0x1f) >= MAP_XOP_8;
    encoding->is_vector = first == 0xc4 || first == 0xc5 || first == 0x62 || is_xop;
    if (first == 0xc5) {
        encoding->map = MAP_0F;
        cursor_skip(cursor, 1);
    } else if (encoding->is_vector) {
        encoding->map = second & (first == 0x62 ? 0x07 : 0x1f);
        cursor_skip(cursor, first == 0x62 ? 3 : 2);
    } else if (first == 0x0f && (second == 0x38 || second == 0x3a)) {
        encoding->map = second == 0x38 ? MAP_0F38 : MAP_0F3A;
        cursor_skip(cursor, 1);
    } else if (first == 0x0f) {
        encoding->map = MAP_0F;
    } else {
        encoding->opcode = first;
        return;
    }
    encoding->opcode = cursor_u8(cursor);
}

static char form_of(const struct encoding *encoding)
{
    switch (encoding->map) {
    case MAP_ONE_BYTE:
        return one_byte_forms[encoding->opcode];
    case MAP_0F:
        return two_byte_forms[encoding->opcode];
    case MAP_0F3A:
    case MAP_XOP_8:
        return 'B';
    case MAP_XOP_A:
        return 'Z';
    default:
        return 'm';
    }
}

static void read_modrm(struct cursor *cursor, struct encoding *encoding)
{
    encoding->modrm = cursor_u8(cursor);
    unsigned mode = encoding->modrm >> 6;
    unsigned base = encoding->modrm & 7;
    unsigned displacement_size = mode == 2 ? 4 : mode == 1;
    encoding->operand = mode == 3 ? OPERAND_REGISTER : OPERAND_BASED;
    bool has_sib = mode != 3 && base == 4;
    if (has_sib) {
        uint8_t sib = cursor_u8(cursor);
        base = sib & 7;
        if ((sib >> 3 & 7) != 4 || encoding->rex & REX_X)
            encoding->operand = OPERAND_COMPUTED;
    }
    if (mode == 0 && base == 5) {
        encoding->operand = has_sib ? OPERAND_COMPUTED : OPERAND_GLOBAL;
        displacement_size = 4;
    }
    encoding->base = register_of(base, encoding->rex & REX_B);
    encoding->displacement = read_signed(cursor, displacement_size);
}

static unsigned immediate_size(const struct encoding *encoding, char form)
{
    unsigned operand_size = encoding->short_operands && !(encoding->rex & REX_W) ? 2 : 4;
    bool is_test = opcode_extension(encoding) < 2;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'd':
        return 4;
    case 'z':
    case 'Z':
        return operand_size;
    case 'v':
        return encoding->rex & REX_W ? 8 : operand_size;
    case 'a':
        return encoding->short_addresses ? 4 : 8;
    case 't':
        return is_test;
    case 'T':
        return is_test ? operand_size : 0;
    default:
        return 0;
    }
}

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
    if (position >= code.size)
        return false;
    struct cursor cursor =
        cursor_over((struct bytes){code.data + position, MIN(code.size - position, INSTRUCTION_MAX_SIZE)});
    struct encoding encoding = {0};
    read_opcode(&cursor, &encoding);
    char form = form_of(&encoding);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't' || form == 'T')
        read_modrm(&cursor, &encoding);
    encoding.immediate = read_signed(&cursor, immediate_size(&encoding, form));
    if (form == 'x' || form == 'p' || cursor.failed)
        return false;

    if (encoding.is_vector || encoding.map > MAP_0F)
        *instruction = plain(OP_OTHER, 0);
    else
        *instruction = encoding.map == MAP_0F ? classify_two_byte(&encoding) : classify_one_byte(&encoding);
    instruction->size = (uint8_t)cursor.position;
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
