#include "decode/references.h"

#include <emmintrin.h>

#include "arch/encoding.h"

static void set_reference(struct code_step *step, enum reference reference, uint64_t end, int64_t distance)
{
    step->reference = reference;
    step->target = end + (uint64_t)distance;
}

static void set_branch(struct code_step *step, const struct encoding *encoding, uint64_t end, uint8_t field_size)
{
    set_reference(step, REFERENCE_BRANCH, end, encoding->immediate);
    step->field_size = field_size;
}

static void classify_memory_operand(struct code_step *step, const struct encoding *encoding, uint64_t end,
                                    enum reference if_global)
{
    if (encoding->operand == OPERAND_GLOBAL)
        set_reference(step, if_global, end, encoding->displacement);
    else if (encoding->displacement > INT16_MAX)
        set_reference(step, REFERENCE_CONSTANT, 0, encoding->displacement);
}

static void classify_one_byte(struct code_step *step, const struct encoding *encoding, uint64_t end)
{
    enum { XBEGIN = 0xf8, JUMP = 4, FAR_JUMP = 5 };
    switch (encoding->opcode) {
    case 0xeb:
        step->flow = FLOW_END;
        __attribute__((fallthrough));
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
        set_branch(step, encoding, end, 1);
        break;
    case 0xe9:
        step->flow = FLOW_END;
        set_branch(step, encoding, end, 4);
        break;
    case 0xe8:
        set_reference(step, REFERENCE_CALL, end, encoding->immediate);
        break;
    case 0x8b:
    case 0x8d:
        classify_memory_operand(step, encoding, end, encoding->opcode == 0x8d ? REFERENCE_ADDRESS : REFERENCE_SLOT);
        break;
    case 0x68:
    case 0xb8 ... 0xbf:
    case 0xc7:
        if (encoding->modrm == XBEGIN)
            set_branch(step, encoding, end, 4);
        else
            set_reference(step, REFERENCE_CONSTANT, 0, encoding->immediate);
        break;
    case 0x90:
        step->flow = encoding->rex & REX_B ? FLOW_ONWARD : FLOW_NOP;
        break;
    case 0xcc:
        step->flow = FLOW_BREAKPOINT;
        break;
    case 0xc2:
    case 0xc3:
    case 0xf4:
        step->flow = FLOW_END;
        break;
    case 0xff:
        if (opcode_extension(encoding) == JUMP || opcode_extension(encoding) == FAR_JUMP) {
            step->flow = encoding->operand == OPERAND_GLOBAL ? FLOW_END : FLOW_COMPUTED;
            classify_memory_operand(step, encoding, end, REFERENCE_SLOT);
        }
        break;
    }
}

bool code_step_read(struct bytes code, uint64_t address, uint64_t position, struct code_step *step)
{
    enum { UD2 = 0x0b, LONG_NOP = 0x1f, LONG_BRANCHES = 0x80 };
    struct encoding encoding;
    if (!encoding_read(code, position, &encoding))
        return false;
    *step = (struct code_step){.size = encoding.size};
    uint64_t end = address + position + encoding.size;
    if (encoding.is_vector || encoding.map > MAP_0F)
        return true;
    if (encoding.map == MAP_ONE_BYTE)
        classify_one_byte(step, &encoding, end);
    else if ((encoding.opcode & 0xf0) == LONG_BRANCHES)
        set_branch(step, &encoding, end, 4);
    else if (encoding.opcode == UD2 || encoding.opcode == LONG_NOP)
        step->flow = encoding.opcode == UD2 ? FLOW_END : FLOW_NOP;
    return true;
}

bool stub_slot(struct bytes code, uint64_t address, uint64_t *slot)
{
    struct instruction instruction;
    uint64_t position = 0;
    if (instruction_decode(code, 0, &instruction) && instruction.operation == OP_ENTRY_MARK)
        position = instruction.size;
    /* mold's stubs first load their number into r11. */
    if (position + 2 <= code.size && code.data[position] == 0x41 && code.data[position + 1] == 0xbb)
        position += 2 + sizeof(uint32_t);
    if (!instruction_decode(code, position, &instruction) || instruction.operation != OP_JUMP_GLOBAL)
        return false;
    *slot = instruction_target(&instruction, address + position);
    return true;
}

static __m128i bytes_matching(__m128i bytes, uint8_t mask, uint8_t value)
{
    return _mm_cmpeq_epi8(_mm_and_si128(bytes, _mm_set1_epi8((char)mask)), _mm_set1_epi8((char)value));
}

/* A bit for each of 16 pairs of bytes that a distance may follow. It reads 17 bytes. */
static unsigned pairs_before_distances(const uint8_t *bytes)
{
    __m128i first = _mm_loadu_si128((const __m128i *)bytes);
    __m128i second = _mm_loadu_si128((const __m128i *)(bytes + 1));
    __m128i call_or_jump = bytes_matching(second, 0xfe, 0xe8);
    __m128i branch = _mm_and_si128(bytes_matching(first, 0xff, 0x0f), bytes_matching(second, 0xf0, 0x80));
    __m128i transaction = _mm_and_si128(bytes_matching(first, 0xff, 0xc7), bytes_matching(second, 0xff, 0xf8));
    __m128i lea = _mm_and_si128(bytes_matching(first, 0xff, 0x8d), bytes_matching(second, 0xc7, 0x05));
    return (unsigned)_mm_movemask_epi8(
        _mm_or_si128(_mm_or_si128(call_or_jump, branch), _mm_or_si128(transaction, lea)));
}

void far_references_guess(struct bytes code, uint64_t address, far_reference_sink *sink, void *context)
{
    enum { BLOCK = 16, DISTANCE_SIZE = 4, WINDOW = 1 + BLOCK + DISTANCE_SIZE };
    uint8_t edge[WINDOW];
    for (size_t at = 0; at < code.size; at += BLOCK) {
        /* The window starts one byte before the block. */
        const uint8_t *window = edge;
        if (likely(at > 0 && code.size - at >= WINDOW)) {
            window = code.data + at - 1;
        } else {
            __builtin_memset(edge, 0, sizeof edge);
            edge[0] = at ? code.data[at - 1] : 0;
            __builtin_memcpy(edge + 1, code.data + at, MIN(code.size - at, WINDOW - 1));
        }
        for (unsigned hits = pairs_before_distances(window); hits; hits &= hits - 1) {
            unsigned i = (unsigned)__builtin_ctz(hits);
            int32_t distance;
            __builtin_memcpy(&distance, window + i + 2, sizeof distance);
            uint64_t source = address + at + i;
            bool is_branch = window[i + 1] >= 0x80 && window[i + 1] != 0xe8;
            sink(context, source, source + 1 + DISTANCE_SIZE + (uint64_t)distance, is_branch);
        }
    }
}
