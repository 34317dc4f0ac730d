/* A data-flow analysis: each instruction gets what all the paths from the function's start to it agree on. */
#include "decode/prologue.h"

#include <Zydis/Zydis.h>
#include <stdlib.h>

#include "unwind/lookup.h"
#include "util/memory.h"
#include "util/vec.h"

enum { MAX_FUNCTION_SIZE = 1 << 20, MAX_DEPTH = 1 << 30, WORD = 8 };

/* The values of registers are depths: distances below the stack pointer at the function's start. */
#define UNKNOWN INT32_MIN

struct state {
    int32_t sp;
    int32_t fp;
    int32_t limit; /* r11, in which a loop that probes a large frame keeps the stack pointer's final value */
    bool at_limit; /* the latest instruction compared the two */
    bool reached;
};

struct analysis {
    ZydisDecoder decoder;
    struct bytes code;
    struct state *states; /* for each byte of the code */
    VEC(size_t) pending;
    struct state at_switch; /* what the indirect jumps inside the frame agree on */
};

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(const struct analysis *analysis, size_t position, struct decoded *decoded)
{
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&analysis->decoder, analysis->code.data + position,
                                               analysis->code.size - position, &decoded->instruction,
                                               decoded->operands));
}

static int32_t deeper(int32_t depth, int64_t distance)
{
    if (depth == UNKNOWN || distance < -MAX_DEPTH || distance > MAX_DEPTH || llabs(depth + distance) > MAX_DEPTH)
        return UNKNOWN;
    return (int32_t)(depth + distance);
}

static int32_t *tracked(struct state *state, ZydisRegister reg)
{
    switch (reg) {
    case ZYDIS_REGISTER_RSP:
        return &state->sp;
    case ZYDIS_REGISTER_RBP:
        return &state->fp;
    case ZYDIS_REGISTER_R11:
        return &state->limit;
    default:
        return NULL;
    }
}

static int32_t depth_in(struct state state, ZydisRegister reg)
{
    const int32_t *depth = tracked(&state, reg);
    return depth ? *depth : UNKNOWN;
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister reg)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == reg;
}

/* What the instruction puts in its first operand, which is a register. */
static int32_t result_of(struct state state, const struct decoded *decoded)
{
    const ZydisDecodedOperand *source = &decoded->operands[1];
    int32_t before = depth_in(state, decoded->operands[0].reg.value);
    switch (decoded->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_SUB:
        return source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? deeper(before, source->imm.value.s) : UNKNOWN;
    case ZYDIS_MNEMONIC_ADD:
        return source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? deeper(before, -source->imm.value.s) : UNKNOWN;
    case ZYDIS_MNEMONIC_MOV:
        return source->type == ZYDIS_OPERAND_TYPE_REGISTER ? depth_in(state, source->reg.value) : UNKNOWN;
    case ZYDIS_MNEMONIC_LEA:
        if (source->mem.index != ZYDIS_REGISTER_NONE)
            return UNKNOWN;
        return deeper(depth_in(state, source->mem.base), -source->mem.disp.value);
    default:
        return UNKNOWN;
    }
}

static struct state execute(struct state before, const struct decoded *decoded)
{
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    const ZydisDecodedOperand *operands = decoded->operands;
    struct state after = before;
    for (size_t i = 0; i < instruction->operand_count; i++) {
        if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER || !(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operands[i].reg.value);
        int32_t *depth = tracked(&after, whole);
        if (depth)
            *depth = i == 0 && whole == operands[i].reg.value ? result_of(before, decoded) : UNKNOWN;
    }
    if (instruction->meta.category == ZYDIS_CATEGORY_PUSH) {
        after.sp = deeper(before.sp, WORD);
    } else if (instruction->meta.category == ZYDIS_CATEGORY_POP) {
        after.sp = deeper(before.sp, -WORD);
    } else if (instruction->meta.category == ZYDIS_CATEGORY_CALL) {
        after.sp = before.sp;
        after.limit = UNKNOWN;
    }
    after.at_limit = instruction->mnemonic == ZYDIS_MNEMONIC_CMP && is_register(&operands[0], ZYDIS_REGISTER_RSP) &&
                     is_register(&operands[1], ZYDIS_REGISTER_R11);
    return after;
}

/* Returns whether `known` changed. */
static bool merge(struct state *known, struct state arriving)
{
    if (!known->reached) {
        *known = arriving;
        return arriving.reached;
    }
    struct state old = *known;
    known->sp = old.sp == arriving.sp ? old.sp : UNKNOWN;
    known->fp = old.fp == arriving.fp ? old.fp : UNKNOWN;
    known->limit = old.limit == arriving.limit ? old.limit : UNKNOWN;
    known->at_limit = old.at_limit && arriving.at_limit;
    return known->sp != old.sp || known->fp != old.fp || known->limit != old.limit || known->at_limit != old.at_limit;
}

static void flow_to(struct analysis *analysis, size_t position, struct state state)
{
    if (position < analysis->code.size && merge(&analysis->states[position], state))
        vec_push(&analysis->pending, position);
}

static bool ends_flow(const ZydisDecodedInstruction *instruction)
{
    return instruction->meta.category == ZYDIS_CATEGORY_RET || instruction->mnemonic == ZYDIS_MNEMONIC_JMP ||
           instruction->mnemonic == ZYDIS_MNEMONIC_UD2 || instruction->mnemonic == ZYDIS_MNEMONIC_INT3;
}

static void visit(struct analysis *analysis, size_t position)
{
    struct decoded decoded;
    if (!decode(analysis, position, &decoded))
        return;
    const ZydisDecodedInstruction *instruction = &decoded.instruction;
    struct state before = analysis->states[position];
    struct state after = execute(before, &decoded);
    size_t next = position + instruction->length;
    if (instruction->meta.category == ZYDIS_CATEGORY_COND_BR || instruction->mnemonic == ZYDIS_MNEMONIC_JMP) {
        if (decoded.operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            flow_to(analysis, next + decoded.operands[0].imm.value.u, after);
        else if (after.fp != UNKNOWN)
            merge(&analysis->at_switch, after);
    }
    if (before.at_limit && instruction->mnemonic == ZYDIS_MNEMONIC_JNZ)
        after.sp = after.limit;
    if (!ends_flow(instruction))
        flow_to(analysis, next, after);
}

static void run_from(struct analysis *analysis, size_t position, struct state state)
{
    flow_to(analysis, position, state);
    while (analysis->pending.count > 0)
        visit(analysis, analysis->pending.items[--analysis->pending.count]);
}

/* The state at the instruction that holds `goal`. Code that no direct path reaches is taken for a switch's cases. */
static struct state state_at(struct analysis *analysis, size_t goal)
{
    run_from(analysis, 0, (struct state){.fp = UNKNOWN, .limit = UNKNOWN, .reached = true});
    struct decoded decoded;
    for (size_t position = 0; decode(analysis, position, &decoded); position += decoded.instruction.length) {
        bool is_padding = decoded.instruction.mnemonic == ZYDIS_MNEMONIC_NOP;
        if (!analysis->states[position].reached && !is_padding)
            run_from(analysis, position, analysis->at_switch);
        if (goal - position < decoded.instruction.length)
            return analysis->states[position];
    }
    return (struct state){0};
}

/* The function's code: that of its FDE, or else as much as leads up to `address`. */
static struct bytes function_code(const struct unwind_module *module, struct link_address start, uint64_t address)
{
    struct module_range segment = module_code_at(module, start.value);
    uint64_t size = address - start.value + ZYDIS_MAX_INSTRUCTION_LENGTH;
    struct link_address fde_start;
    uint64_t fde_size;
    if (cfi_find_range(&module->eh_frame, start, &fde_start, &fde_size) ||
        cfi_find_range(&module->debug_frame, start, &fde_start, &fde_size))
        size = fde_start.value + fde_size - start.value;
    struct cursor cursor = cursor_over(segment.bytes);
    cursor_seek(&cursor, start.value - segment.address);
    return cursor_bytes(&cursor, MIN(size, cursor_left(&cursor)));
}

bool prologue_frame_pointer_offset(const struct unwind_module *module, struct link_address start,
                                   struct link_address address, uint64_t *offset)
{
    struct analysis analysis = {.code = function_code(module, start, address.value)};
    uint64_t goal = address.value - start.value;
    if (goal >= analysis.code.size || analysis.code.size > MAX_FUNCTION_SIZE)
        return false;
    ZydisDecoderInit(&analysis.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    analysis.states = xcalloc(analysis.code.size, sizeof *analysis.states);
    struct state state = state_at(&analysis, goal);
    free(analysis.states);
    vec_deinit(&analysis.pending);
    if (!state.reached || state.sp == UNKNOWN || state.fp == UNKNOWN || state.sp < state.fp)
        return false;
    *offset = (uint64_t)((int64_t)state.sp - state.fp);
    return true;
}
