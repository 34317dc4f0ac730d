/* A data-flow analysis: each instruction gets what all the paths from the function's start to it agree on. */
#include "decode/prologue.h"

#include <stdlib.h>

#include "arch/instruction.h"
#include "unwind/lookup.h"
#include "util/memory.h"
#include "util/vec.h"

enum { MAX_FUNCTION_SIZE = 1 << 20, MAX_DEPTH = 1 << 30 };

/* The values of registers are depths: distances below the stack pointer at the function's start. */
#define UNKNOWN INT32_MIN

struct state {
    int32_t sp;
    int32_t fp;
    int32_t limit;  /* r11, in which a loop that probes a large frame keeps the stack pointer's final value */
    bool at_limit;  /* the latest instruction compared the two */
    uint16_t slack; /* how much further below the frame pointer the stack pointer may lie */
    bool reached;
};

struct analysis {
    struct bytes code;
    struct state *states; /* for each byte of the code */
    VEC(size_t) pending;
    struct state at_switch; /* what the indirect jumps inside the frame agree on */
};

static int32_t deeper(int32_t depth, int64_t distance)
{
    if (depth == UNKNOWN || distance < -MAX_DEPTH || distance > MAX_DEPTH || llabs(depth + distance) > MAX_DEPTH)
        return UNKNOWN;
    return (int32_t)(depth + distance);
}

static int32_t *tracked(struct state *state, enum arch_register reg)
{
    switch (reg) {
    case ARCH_SP:
        return &state->sp;
    case ARCH_FP:
        return &state->fp;
    case ARCH_R11:
        return &state->limit;
    default:
        return NULL;
    }
}

static int32_t depth_in(struct state state, enum arch_register reg)
{
    const int32_t *depth = tracked(&state, reg);
    return depth ? *depth : UNKNOWN;
}

static void assign(struct state *state, enum arch_register reg, int32_t value)
{
    int32_t *depth = tracked(state, reg);
    if (depth)
        *depth = value;
}

static uint16_t wider(uint16_t slack, int64_t more)
{
    return (uint16_t)MIN(slack + more, FRAME_SLACK_ANY);
}

static void add(struct state *state, const struct instruction *instruction)
{
    enum arch_register reg = instruction->reg;
    enum arch_register base = instruction->base;
    assign(state, reg, deeper(depth_in(*state, base), -instruction->offset));
    if ((reg == ARCH_FP && base == ARCH_SP) || (reg == ARCH_SP && base == ARCH_FP))
        state->slack = 0;
}

static struct state execute(struct state state, const struct instruction *instruction)
{
    state.at_limit = false;
    switch (instruction->operation) {
    case OP_PUSH:
    case OP_PUSH_GLOBAL:
        state.sp = deeper(state.sp, ARCH_WORD_SIZE);
        break;
    case OP_POP:
        state.sp = deeper(state.sp, -ARCH_WORD_SIZE);
        assign(&state, instruction->reg, UNKNOWN);
        break;
    case OP_LEAVE:
        state.sp = deeper(state.fp, -ARCH_WORD_SIZE);
        state.fp = UNKNOWN;
        break;
    case OP_ADD:
        add(&state, instruction);
        break;
    case OP_LOAD:
        assign(&state, instruction->reg, UNKNOWN);
        break;
    case OP_ALIGN:
    case OP_CLOBBER: /* what a compiler computes in the stack pointer only lowers it */
        if (instruction->reg == ARCH_SP)
            state.slack =
                wider(state.slack, instruction->operation == OP_ALIGN ? instruction->offset - 1 : FRAME_SLACK_ANY);
        else
            assign(&state, instruction->reg, UNKNOWN);
        break;
    case OP_COMPARE:
        state.at_limit = instruction->base == ARCH_SP && instruction->reg == ARCH_R11;
        break;
    case OP_CALL:
    case OP_CALL_INDIRECT:
        state.limit = UNKNOWN;
        break;
    default:
        break;
    }
    return state;
}

/* Returns whether `known` changed. */
static bool merge(struct state *known, struct state arriving)
{
    if (!known->reached) {
        *known = arriving;
        return arriving.reached;
    }
    struct state old = *known;
    if (arriving.slack > old.slack || arriving.sp != old.sp)
        known->slack = FRAME_SLACK_ANY;
    /* The lesser depth holds, but only once, so that a loop cannot lower it for ever. */
    if (arriving.sp < old.sp)
        known->sp = old.slack == FRAME_SLACK_ANY ? UNKNOWN : arriving.sp;
    known->fp = old.fp == arriving.fp ? old.fp : UNKNOWN;
    known->limit = old.limit == arriving.limit ? old.limit : UNKNOWN;
    known->at_limit = old.at_limit && arriving.at_limit;
    return known->sp != old.sp || known->fp != old.fp || known->limit != old.limit || known->at_limit != old.at_limit ||
           known->slack != old.slack;
}

static void flow_to(struct analysis *analysis, size_t position, struct state state)
{
    if (position < analysis->code.size && merge(&analysis->states[position], state))
        vec_push(&analysis->pending, position);
}

static void visit(struct analysis *analysis, size_t position)
{
    struct instruction instruction;
    if (!instruction_decode(analysis->code, position, &instruction))
        return;
    struct state before = analysis->states[position];
    struct state after = execute(before, &instruction);
    if (before.at_limit && instruction.operation == OP_BRANCH && instruction.offset < 0 && before.limit != UNKNOWN)
        after.sp = after.limit; /* the loop has run to its end */
    else if (instruction.operation == OP_BRANCH || instruction.operation == OP_JUMP)
        flow_to(analysis, instruction_target(&instruction, position), after);
    else if (instruction.operation == OP_JUMP_INDIRECT && after.fp != UNKNOWN)
        merge(&analysis->at_switch, after);
    if (!instruction_ends_flow(&instruction))
        flow_to(analysis, position + instruction.size, after);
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
    struct instruction instruction;
    for (size_t position = 0; instruction_decode(analysis->code, position, &instruction);
         position += instruction.size) {
        if (!analysis->states[position].reached && instruction.operation != OP_NOP)
            run_from(analysis, position, analysis->at_switch);
        if (goal - position < instruction.size)
            return analysis->states[position];
    }
    return (struct state){0};
}

/* The function's code: that of its FDE, or else as much as leads up to `address`. */
static struct bytes function_code(const struct unwind_module *module, struct link_address start, uint64_t address)
{
    struct module_range segment = module_code_at(module, start.value);
    uint64_t size = address - start.value + INSTRUCTION_MAX_SIZE;
    struct link_address fde_start;
    uint64_t fde_size;
    if (cfi_find_range(&module->eh_frame, start, &fde_start, &fde_size) ||
        cfi_find_range(&module->debug_frame, start, &fde_start, &fde_size))
        size = fde_start.value + fde_size - start.value;
    struct cursor cursor = cursor_over(segment.bytes);
    cursor_seek(&cursor, start.value - segment.address);
    return cursor_bytes(&cursor, MIN(size, cursor_left(&cursor)));
}

struct frame_distance prologue_frame_pointer_offset(const struct unwind_module *module, struct link_address start,
                                                    struct link_address address)
{
    struct analysis analysis = {.code = function_code(module, start, address.value)};
    uint64_t goal = address.value - start.value;
    if (goal >= analysis.code.size || analysis.code.size > MAX_FUNCTION_SIZE)
        return (struct frame_distance){0, FRAME_SLACK_ANY};
    analysis.states = xcalloc(analysis.code.size, sizeof *analysis.states);
    struct state state = state_at(&analysis, goal);
    free(analysis.states);
    vec_deinit(&analysis.pending);
    if (!state.reached || state.sp == UNKNOWN || state.fp == UNKNOWN || state.sp < state.fp)
        return (struct frame_distance){0, FRAME_SLACK_ANY};
    return (struct frame_distance){(uint32_t)((int64_t)state.sp - state.fp), state.slack};
}
