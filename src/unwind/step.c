#include "unwind/step.h"

#include "unwind/lookup.h"
#include "unwind/restore.h"
#include "unwind/trace.h"

enum {
    MAX_DESCENTS = 64,
    LOWEST_STACK_ADDRESS = 4096,
    MAX_GUESSED_FRAME_SIZE = 16 << 20,
    MAX_FIRST_FRAME_WORDS = 64,
    GENERATED_CODE_LOOKAHEAD = 256,
};

/* Where a step's layout came from, which decides how much its result must prove. */
enum basis {
    BASIS_CFI,
    BASIS_GUESS,
    BASIS_FRAME_CHAIN, /* nothing shows that this code keeps a frame pointer */
};

static unsigned variant_of(const struct walk *walk)
{
    return walk->in_call ? RULE_IN_CALL : 0;
}

static struct rule *cached_rule(const struct unwinder *unwinder, const struct frame *frame, unsigned variant)
{
    return rule_get(unwinder->cache, frame->region.module, frame->walk.registers.values[ARCH_PC] - frame->region.bias,
                    variant_of(&frame->walk) | variant);
}

bool frame_locate(const struct unwinder *unwinder, struct frame *frame)
{
    struct run_address site = {frame->walk.registers.values[ARCH_PC] - frame->walk.in_call};
    struct code_region *region = &frame->region;
    if ((site.value < region->start || site.value >= region->end) &&
        !unwinder->find_code(unwinder->context, site, region))
        return false;
    frame->rule = region->module ? *cached_rule(unwinder, frame, 0) : (struct rule){0};
    return true;
}

struct run_address frame_address(const struct frame *frame)
{
    uint64_t pc = frame->walk.registers.values[ARCH_PC];
    if (!frame->walk.in_call || frame->rule.flags & RULE_PLANTED)
        return (struct run_address){pc};
    return call_site_of((struct return_address){pc});
}

static bool climbs(const struct frame *callee, const struct frame *caller)
{
    return caller->walk.registers.values[ARCH_SP] > callee->walk.registers.values[ARCH_SP];
}

/* Generated code cannot be checked for a call, but a chain of frame pointers through it must go on upwards. */
static bool is_generated_caller(const struct stepper *stepper, const struct frame *caller, enum basis basis)
{
    const struct registers *registers = &caller->walk.registers;
    if (stepper->window->stale)
        return false;
    uint64_t fp = registers->values[ARCH_FP];
    return basis != BASIS_FRAME_CHAIN ||
           (fp % ARCH_WORD_SIZE == 0 && fp - registers->values[ARCH_SP] < MAX_GUESSED_FRAME_SIZE);
}

static bool is_caller(const struct stepper *stepper, const struct frame *callee, struct frame *caller, enum basis basis)
{
    if (!frame_locate(stepper->unwinder, caller))
        return false;
    if (!caller->walk.in_call || caller->rule.flags & RULE_PLANTED)
        return true;
    if (!caller->region.module)
        return is_generated_caller(stepper, caller, basis);
    if (basis == BASIS_CFI && !stepper->window->stale && climbs(callee, caller))
        return caller->rule.flags & RULE_AFTER_CALL || caller->rule.kind == RULE_OUTERMOST;
    return rule_can_call(cached_rule(stepper->unwinder, caller, 0), caller->region.module, &callee->rule);
}

/* Judges what a restore function has made of `caller`, and moves there if it holds. */
static enum step_result settle(const struct stepper *stepper, struct frame *frame, struct frame *caller,
                               const struct stack_reader *reader, bool restored, enum basis basis)
{
    if (reader->missed && reader->lowest >= LOWEST_STACK_ADDRESS) {
        frame->walk.wanted = reader->lowest;
        return STEP_NEEDS_MEMORY;
    }
    if (!restored || (!climbs(frame, caller) && ++caller->walk.descents > MAX_DESCENTS))
        return STEP_FAILED;
    caller->walk.in_call = frame->rule.kind != RULE_SIGNAL && !(frame->rule.flags & RULE_INTERRUPTS);
    if (!is_caller(stepper, frame, caller, basis))
        return STEP_FAILED;
    *frame = *caller;
    return STEP_TAKEN;
}

static enum step_result step_by_layout(const struct stepper *stepper, struct frame *frame,
                                       const struct frame_layout *layout, enum basis basis)
{
    const struct registers *registers = &frame->walk.registers;
    if (!registers_have(registers, (enum arch_register)layout->cfa_register))
        return layout->cfa_register == ARCH_FP ? STEP_NEEDS_FRAME_POINTER : STEP_FAILED;
    bool is_doubtful = frame->walk.doubtful >> layout->cfa_register & 1;
    if (is_doubtful && basis == BASIS_CFI)
        basis = BASIS_GUESS;

    uint64_t size = registers->values[layout->cfa_register] + (uint64_t)layout->cfa_offset - registers->values[ARCH_SP];
    enum step_result result = STEP_FAILED;
    if (basis == BASIS_CFI || (size > 0 && size <= MAX_GUESSED_FRAME_SIZE && size % ARCH_WORD_SIZE == 0)) {
        struct frame caller = *frame;
        struct stack_reader reader = stack_reader_over(stepper->window);
        bool restored = restore_by_layout(&caller.walk, layout, &reader);
        result = settle(stepper, frame, &caller, &reader, restored, basis);
    }
    return result == STEP_FAILED && is_doubtful && layout->cfa_register == ARCH_FP ? STEP_NEEDS_FRAME_POINTER : result;
}

static enum step_result step_by_dwarf(const struct stepper *stepper, struct frame *frame, enum basis basis)
{
    struct link_address site = {rule_site(&frame->rule)};
    struct fde fde;
    struct cfi_row row;
    if (!module_find_fde(frame->region.module, site.value, &fde) || !cfi_row_at(&fde, site, &row))
        return STEP_FAILED;
    struct frame caller = *frame;
    struct stack_reader reader = stack_reader_over(stepper->window);
    bool restored = restore_by_row(&caller.walk, &row, &reader);
    /* A copy of the stack starts at the stack pointer, and the red zone will have changed before it can be read. */
    if (reader.missed && !frame->walk.in_call &&
        frame->walk.registers.values[ARCH_SP] - reader.lowest - 1 < ARCH_RED_ZONE_SIZE)
        return STEP_FAILED;
    if (!restored && !reader.missed && !registers_have(&frame->walk.registers, ARCH_FP))
        return STEP_NEEDS_FRAME_POINTER;
    return settle(stepper, frame, &caller, &reader, restored, frame->walk.doubtful ? BASIS_GUESS : basis);
}

static enum step_result step_over_signal(const struct stepper *stepper, struct frame *frame)
{
    struct frame caller = *frame;
    struct stack_reader reader = stack_reader_over(stepper->window);
    bool restored = restore_from_signal_frame(&caller.walk, &reader);
    return settle(stepper, frame, &caller, &reader, restored, BASIS_CFI);
}

static enum step_result step_by_frame_chain(const struct stepper *stepper, struct frame *frame)
{
    struct frame_layout layout = layout_of_frame_pointer();
    return step_by_layout(stepper, frame, &layout, BASIS_FRAME_CHAIN);
}

/* Tries the return address that lies `words` above the stack pointer. */
static enum step_result step_without_frame(const struct stepper *stepper, struct frame *frame, int words)
{
    struct frame_layout layout = layout_at(ARCH_SP, (words + 1) * ARCH_WORD_SIZE);
    return step_by_layout(stepper, frame, &layout, BASIS_GUESS);
}

/* Code that cannot be read may have been interrupted before it set up its frame or after it took it down. The frame
 * pointer is then its caller's, and following it would skip that caller. */
static enum step_result step_from_unseen_code(const struct stepper *stepper, struct frame *frame)
{
    const struct registers *registers = &frame->walk.registers;
    struct stack_reader reader = stack_reader_over(stepper->window);
    uint64_t top = stack_read(&reader, registers->values[ARCH_SP], ARCH_WORD_SIZE);
    if (registers_have(registers, ARCH_FP) && top == registers->values[ARCH_FP] &&
        step_without_frame(stepper, frame, 1) == STEP_TAKEN)
        return STEP_TAKEN;

    /* A return address on top may also be a leftover in a frame that is set up. The stack's alignment tells the two
     * apart in code that keeps to the ABI, and a caller with a module does. */
    struct frame caller = *frame;
    if (step_without_frame(stepper, &caller, 0) != STEP_TAKEN)
        return step_by_frame_chain(stepper, frame);
    if (!caller.region.module || caller.walk.registers.values[ARCH_SP] % ARCH_STACK_ALIGNMENT != 0)
        return step_by_frame_chain(stepper, frame);
    *frame = caller;
    return STEP_TAKEN;
}

static enum step_result step_from_generated_code(const struct stepper *stepper, struct frame *frame)
{
    const struct unwinder *unwinder = stepper->unwinder;
    if (frame->walk.in_call)
        return step_by_frame_chain(stepper, frame);
    uint8_t code[GENERATED_CODE_LOOKAHEAD];
    size_t size =
        unwinder->read_code ? unwinder->read_code(unwinder->context, frame_address(frame), code, sizeof code) : 0;
    if (size == 0)
        return step_from_unseen_code(stepper, frame);
    struct frame_layout layout;
    if (trace_layout((struct bytes){code, size}, 0, false, &layout) < TRACE_FRAME_POINTER)
        return step_from_unseen_code(stepper, frame);
    enum step_result result = step_by_layout(stepper, frame, &layout, BASIS_GUESS);
    return result == STEP_FAILED ? step_from_unseen_code(stepper, frame) : result;
}

static enum step_result step_by_rule(const struct stepper *stepper, struct frame *frame, enum basis basis)
{
    switch (frame->rule.kind) {
    case RULE_LAYOUT:
        return step_by_layout(stepper, frame, &frame->rule.layout, basis);
    case RULE_TRACED:
        return step_by_layout(stepper, frame, &frame->rule.layout, BASIS_GUESS);
    case RULE_DWARF:
        return step_by_dwarf(stepper, frame, basis);
    case RULE_SIGNAL:
        return step_over_signal(stepper, frame);
    case RULE_OUTERMOST:
        return STEP_OUTERMOST;
    default:
        return STEP_FAILED;
    }
}

/* A thread's first function may never return, so that its code tells nothing of its frame, as in musl. It is known by
 * the nearest return address, which leads into the code that starts the thread. */
static bool step_to_thread_start(const struct stepper *stepper, struct frame *frame)
{
    struct stack_reader reader = stack_reader_over(stepper->window);
    for (int32_t size = ARCH_WORD_SIZE; size <= MAX_FIRST_FRAME_WORDS * ARCH_WORD_SIZE; size += ARCH_WORD_SIZE) {
        struct frame caller = {.walk.in_call = true};
        uint64_t slot = frame->walk.registers.values[ARCH_SP] + (uint64_t)size - ARCH_WORD_SIZE;
        registers_set(&caller.walk.registers, ARCH_PC, stack_read(&reader, slot, ARCH_WORD_SIZE));
        if (!frame_locate(stepper->unwinder, &caller))
            continue;
        if (!caller.region.module)
            return false;
        if (caller.rule.flags & RULE_AFTER_CALL)
            return rule_starts_thread(cached_rule(stepper->unwinder, &caller, 0), caller.region.module) &&
                   step_supposing_size(stepper, frame, size) == STEP_TAKEN;
    }
    return false;
}

static enum step_result step_without_cfi(const struct stepper *stepper, struct frame *frame)
{
    if (frame->walk.in_call && step_to_thread_start(stepper, frame))
        return STEP_TAKEN;
    enum step_result result = step_by_frame_chain(stepper, frame);
    if (result == STEP_FAILED && frame->rule.kind == RULE_UNKNOWN && !frame->walk.in_call)
        return step_without_frame(stepper, frame, 0);
    return result;
}

static bool is_new_child(const struct frame *frame)
{
    const struct registers *registers = &frame->walk.registers;
    return frame->rule.flags & RULE_CLONE_RETURN && registers_have(registers, ARCH_RESULT) &&
           registers->values[ARCH_RESULT] == 0;
}

enum step_result step_to_caller(const struct stepper *stepper, struct frame *frame)
{
    if (!frame->region.module)
        return step_from_generated_code(stepper, frame);
    if (is_new_child(frame))
        return STEP_OUTERMOST;
    enum step_result result = step_by_rule(stepper, frame, BASIS_CFI);
    if (result != STEP_FAILED || frame->rule.kind == RULE_SIGNAL)
        return result;
    if (rule_starts_thread(cached_rule(stepper->unwinder, frame, 0), frame->region.module))
        return STEP_OUTERMOST;
    if (frame->rule.kind == RULE_UNKNOWN || frame->rule.kind == RULE_TRACED)
        return step_without_cfi(stepper, frame);
    return STEP_FAILED;
}

enum step_result step_supposing_frame_pointer(const struct stepper *stepper, struct frame *frame, uint64_t value)
{
    struct frame supposed = *frame;
    registers_set(&supposed.walk.registers, ARCH_FP, value);
    supposed.walk.doubtful &= ~(1U << ARCH_FP);
    bool has_cfi = frame->rule.kind == RULE_LAYOUT || frame->rule.kind == RULE_DWARF;
    enum step_result result =
        has_cfi ? step_by_rule(stepper, &supposed, BASIS_GUESS) : step_by_frame_chain(stepper, &supposed);
    if (result == STEP_TAKEN)
        *frame = supposed;
    else
        frame->walk.wanted = supposed.walk.wanted;
    return result;
}

enum step_result step_supposing_size(const struct stepper *stepper, struct frame *frame, int32_t size)
{
    struct frame_layout layout = layout_at(ARCH_SP, size);
    layout.lost = ARCH_PRESERVED_MASK;
    return step_by_layout(stepper, frame, &layout, BASIS_GUESS);
}

enum step_result step_despite_cfi(const struct stepper *stepper, struct frame *frame)
{
    struct rule traced = *cached_rule(stepper->unwinder, frame, RULE_IGNORE_CFI);
    return traced.kind == RULE_TRACED ? step_by_layout(stepper, frame, &traced.layout, BASIS_GUESS) : STEP_FAILED;
}
