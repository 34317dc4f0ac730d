#include <string.h>

#include "decode/jumps.h"
#include "decode/movable.h"

enum {
    DISTANCE_SIZE = 4,
    BRANCH_SIZE = 2 + DISTANCE_SIZE,
    PUSH_SIZE = 2 + DISTANCE_SIZE,
    WORD_SIZE = 8,
    STACK_OPERAND_SIZE = 2 + DISTANCE_SIZE, /* ModRM, SIB and the longest displacement */
};

/* Of the jump that stands in for a call. */
static uint32_t onward_size(const struct movable *call)
{
    if (call->kind == MOVABLE_CALL)
        return JUMP_SIZE;
    return call->is_on_stack ? call->modrm + STACK_OPERAND_SIZE : call->size;
}

uint32_t movable_copy_size(const struct movable *movable)
{
    switch (movable->kind) {
    case MOVABLE_JUMP:
        return JUMP_SIZE;
    case MOVABLE_BRANCH:
        return BRANCH_SIZE;
    case MOVABLE_LOOP:
        return movable->size + SHORT_JUMP_SIZE + JUMP_SIZE;
    case MOVABLE_CALL:
    case MOVABLE_CALL_INDIRECT:
        return PUSH_SIZE + onward_size(movable) + WORD_SIZE;
    default:
        return movable->size;
    }
}

static bool write_distance(uint8_t *field, uint64_t end, uint64_t target)
{
    distance_write(field, DISTANCE_SIZE, end, target);
    return distance_fits(end, target, DISTANCE_SIZE);
}

static bool write_jump(uint8_t *code, uint64_t address, uint64_t target)
{
    jump_write(code, JUMP_SIZE, address, target);
    return distance_fits(address + JUMP_SIZE, target, DISTANCE_SIZE);
}

static bool write_same(const struct movable *movable, struct copy_site site, uint8_t *code)
{
    memcpy(code, movable->bytes, movable->size);
    return !movable->field || write_distance(code + movable->field, site.address + movable->size, site.target);
}

static bool write_branch(const struct movable *branch, struct copy_site site, uint8_t *code)
{
    uint8_t condition = branch->bytes[branch->field - 1] & 0x0f;
    code[0] = 0x0f;
    code[1] = 0x80 | condition;
    return write_distance(code + 2, site.address + BRANCH_SIZE, site.target);
}

/*     loop 1f;  jmp 2f;  1: jmp TARGET;  2: */
static bool write_loop(const struct movable *loop, struct copy_site site, uint8_t *code)
{
    memcpy(code, loop->bytes, loop->size);
    code[loop->field] = SHORT_JUMP_SIZE;
    jump_write(code + loop->size, SHORT_JUMP_SIZE, 0, SHORT_JUMP_SIZE + JUMP_SIZE);
    uint32_t taken = loop->size + SHORT_JUMP_SIZE;
    return write_jump(code + taken, site.address + taken, site.target);
}

/* The push has moved the stack pointer by a word. */
static void write_stack_operand(const struct movable *call, uint8_t *operand)
{
    enum { JUMP_THROUGH_SIB_AND_LONG_DISPLACEMENT = 0xa4 };
    const uint8_t *original = call->bytes + call->modrm;
    uint32_t displacement = 0; /* never negative */
    memcpy(&displacement, original + 2, call->size - call->modrm - 2U);
    displacement += WORD_SIZE;
    operand[0] = JUMP_THROUGH_SIB_AND_LONG_DISPLACEMENT;
    operand[1] = original[1];
    memcpy(operand + 2, &displacement, sizeof displacement);
}

static bool write_indirect_jump(const struct movable *call, struct copy_site site, uint8_t *code)
{
    enum { CALL_TO_JUMP = (0x2 ^ 0x4) << 3 };
    bool is_in_reach = write_same(call, site, code);
    code[call->modrm] ^= CALL_TO_JUMP;
    if (call->is_on_stack)
        write_stack_operand(call, code + call->modrm);
    return is_in_reach;
}

/*     push 1f(%rip);  jmp TARGET;  1: .quad RETURN_ADDRESS */
static bool write_call(const struct movable *call, struct copy_site site, uint8_t *code)
{
    code[0] = 0xff;
    code[1] = 0x35;
    distance_write(code + 2, DISTANCE_SIZE, 0, onward_size(call));
    memcpy(code + PUSH_SIZE + onward_size(call), &site.original_end, WORD_SIZE);
    site.address += PUSH_SIZE;
    return call->kind == MOVABLE_CALL ? write_jump(code + PUSH_SIZE, site.address, site.target)
                                      : write_indirect_jump(call, site, code + PUSH_SIZE);
}

bool movable_write_copy(const struct movable *movable, struct copy_site site, uint8_t *code)
{
    switch (movable->kind) {
    case MOVABLE_JUMP:
        return write_jump(code, site.address, site.target);
    case MOVABLE_BRANCH:
        return write_branch(movable, site, code);
    case MOVABLE_LOOP:
        return write_loop(movable, site, code);
    case MOVABLE_CALL:
    case MOVABLE_CALL_INDIRECT:
        return write_call(movable, site, code);
    default:
        return write_same(movable, site, code);
    }
}

struct copy_origin movable_origin(const struct movable *movable, uint32_t offset)
{
    if (movable_is_call(movable) && offset >= PUSH_SIZE)
        return (struct copy_origin){movable->address, WORD_SIZE};
    if (movable->kind == MOVABLE_LOOP && offset >= movable->size)
        return (struct copy_origin){offset == movable->size ? movable->address + movable->size : movable->target};
    return (struct copy_origin){movable->address};
}
