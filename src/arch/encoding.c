#include "arch/encoding.h"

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

bool encoding_read(struct bytes code, uint64_t position, struct encoding *encoding)
{
    if (position >= code.size)
        return false;
    struct cursor cursor =
        cursor_over((struct bytes){code.data + position, MIN(code.size - position, INSTRUCTION_MAX_SIZE)});
    *encoding = (struct encoding){0};
    read_opcode(&cursor, encoding);
    char form = form_of(encoding);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't' || form == 'T')
        read_modrm(&cursor, encoding);
    encoding->immediate = read_signed(&cursor, immediate_size(encoding, form));
    encoding->size = (uint8_t)cursor.position;
    return form != 'x' && form != 'p' && !cursor.failed;
}
