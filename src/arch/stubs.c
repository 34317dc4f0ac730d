#include "arch/stubs.h"

enum { MACHINE_I386 = 3, I386_IRELATIVE = 42, X86_64_IRELATIVE = 37, I386_RELOCATION_SIZE = 8 };
enum { SHORT_STUB = 8, LONG_STUB = 16 };

/* Instructions and their first bytes, as little-endian numbers. */
#define ENDBR64 0xfa1e0ff3
#define ENDBR32 0xfb1e0ff3
enum {
    BND_PREFIX = 0xf2,
    MOVE_TO_R11D = 0xbb41,
    MOVE_TO_ECX = 0xb9,
    PUSH = 0x68,
    JUMP = 0xe9,
    SHORT_JUMP = 0xeb,
    JUMP_THROUGH_MEMORY = 0x25ff,
    JUMP_THROUGH_EBX = 0xa3ff,
};

/* Steps over the next `size` bytes if they are `expected`. */
static bool accept(struct cursor *cursor, uint32_t expected, size_t size)
{
    struct cursor ahead = *cursor;
    if (cursor_unsigned(&ahead, size) != expected)
        return false;
    *cursor = ahead;
    return true;
}

static uint64_t read_displacement(struct cursor *cursor)
{
    return (uint64_t)(int32_t)cursor_u32(cursor);
}

static bool parse_stub(const struct plt_code *code, uint64_t position, struct plt_stub *stub)
{
    bool is_i386 = code->machine == MACHINE_I386;
    struct cursor cursor = cursor_over(code->bytes);
    cursor_seek(&cursor, position);
    accept(&cursor, is_i386 ? ENDBR32 : ENDBR64, 4);
    if (accept(&cursor, PUSH, 1)) {
        *stub = (struct plt_stub){.relocation = cursor_u32(&cursor) / (is_i386 ? I386_RELOCATION_SIZE : 1)};
        accept(&cursor, BND_PREFIX, 1);
        return position % LONG_STUB == 0 && accept(&cursor, JUMP, 1);
    }
    if (is_i386 ? accept(&cursor, MOVE_TO_ECX, 1) : accept(&cursor, MOVE_TO_R11D, 2))
        cursor_skip(&cursor, 4);
    accept(&cursor, BND_PREFIX, 1);

    *stub = (struct plt_stub){.has_slot = true};
    if (is_i386 && accept(&cursor, JUMP_THROUGH_EBX, 2)) {
        stub->slot = code->got + read_displacement(&cursor);
    } else if (accept(&cursor, JUMP_THROUGH_MEMORY, 2)) {
        uint64_t displacement = read_displacement(&cursor);
        stub->slot = is_i386 ? (uint32_t)displacement : code->address + cursor.position + displacement;
    } else {
        return false;
    }
    return !cursor.failed;
}

bool plt_stub_at(const struct plt_code *code, uint64_t address, struct plt_stub *stub)
{
    uint64_t position = address - code->address;
    return (code->machine == ARCH_ELF_MACHINE || code->machine == MACHINE_I386) &&
           (parse_stub(code, position - position % SHORT_STUB, stub) ||
            parse_stub(code, position - position % LONG_STUB, stub));
}

bool relocation_is_indirect(uint16_t machine, uint32_t type)
{
    return type == (machine == MACHINE_I386 ? I386_IRELATIVE : X86_64_IRELATIVE);
}

bool tail_jump_target(struct bytes function, uint64_t address, uint64_t *target)
{
    struct cursor cursor = cursor_over(function);
    cursor_seek(&cursor, function.size - 5);
    if (accept(&cursor, JUMP, 1)) {
        *target = address + function.size + read_displacement(&cursor);
        return true;
    }
    cursor = cursor_over(function);
    cursor_seek(&cursor, function.size - 2);
    if (!accept(&cursor, SHORT_JUMP, 1))
        return false;
    *target = address + function.size + (uint64_t)(int8_t)cursor_u8(&cursor);
    return true;
}
