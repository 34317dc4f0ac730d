#include "unwind/recover.h"

#include "arch/instruction.h"
#include "unwind/lookup.h"
#include "unwind/reach.h"
#include "unwind/stack_reader.h"

enum {
    MAX_SCAN_SIZE = 1 << 20,
    MAX_UNDESCRIBED_FRAME_SIZE = 16384,
    START_UP_FRAMES = 3,   /* the most that lie outside main or a thread's function */
    ENOUGH_WITNESSES = 32, /* frames that need no further ones to bear them out */
    FEWEST_WITNESSES = 3,  /* when the window ends first */
};

static struct frame_distance distance_from_code(const struct unwinder *unwinder, const struct frame *frame)
{
    if (!unwinder->frame_pointer_offset || !(frame->rule.flags & RULE_HAS_FDE))
        return (struct frame_distance){0, FRAME_SLACK_ANY};
    struct unwind_module *module = frame->region.module;
    struct rule *rule = rule_get(unwinder->cache, module, frame->rule.pc, frame->rule.variant);
    if (!rule->has_distance) {
        struct frame_distance distance = unwinder->frame_pointer_offset(module, (struct link_address){rule->function},
                                                                        (struct link_address){rule_site(rule)});
        rule->has_distance = true;
        rule->least_distance = distance.least;
        rule->distance_slack = distance.slack;
    }
    return (struct frame_distance){rule->least_distance, rule->distance_slack};
}

/* Returns STEP_NEEDS_FRAME_POINTER if the code does not fix the frame's size. */
static enum step_result step_by_prologue(const struct stepper *stepper, struct frame *frame)
{
    struct frame_distance distance = distance_from_code(stepper->unwinder, frame);
    if (distance.slack > 0)
        return STEP_NEEDS_FRAME_POINTER;
    return step_supposing_frame_pointer(stepper, frame, frame->walk.registers.values[ARCH_SP] + distance.least);
}

/* If `target` is a PLT stub in `region`, moves both to where it leads. */
static void follow_stub(const struct unwinder *unwinder, struct code_region *region, struct link_address *target)
{
    struct module_range code = module_code_at(region->module, target->value);
    uint64_t at = target->value;
    struct instruction jump = {.operation = OP_ENTRY_MARK};
    while (jump.operation == OP_ENTRY_MARK) {
        at += jump.size;
        if (!instruction_decode(code.bytes, at - code.address, &jump))
            return;
    }
    struct run_address slot = {instruction_target(&jump, at) + region->bias};
    struct run_address bound;
    struct code_region found;
    if (jump.operation == OP_JUMP_GLOBAL && unwinder->read_code &&
        unwinder->read_code(unwinder->context, slot, (uint8_t *)&bound, sizeof bound) == sizeof bound &&
        unwinder->find_code(unwinder->context, bound, &found) && found.module) {
        *region = found;
        target->value = bound.value - found.bias;
    }
}

/* Whether the call in `caller` leads to `callee`. A rule knows that too, but not past a PLT. */
static enum reach reach_of_call(const struct unwinder *unwinder, const struct frame *caller, const struct frame *callee)
{
    struct code_region region = caller->region;
    struct module_range code = module_code_at(region.module, rule_site(&caller->rule));
    struct preceding_call call = instruction_call_before(code.bytes, caller->rule.pc - code.address);
    if (!call.direct || caller->rule.flags & RULE_PLANTED)
        return REACH_ANYWHERE;
    struct link_address target = {caller->rule.pc + (uint64_t)call.offset};
    follow_stub(unwinder, &region, &target);
    bool is_same_module = region.module == callee->region.module;
    enum reach reach = code_reach(region.module, target,
                                  is_same_module ? (struct link_address){rule_site(&callee->rule)} : REACH_OUTSIDE);
    return reach == REACH_NO && call.indirect ? REACH_ANYWHERE : reach;
}

static bool same_function(const struct rule *a, const struct rule *b)
{
    return a->module_id == b->module_id && a->function == b->function;
}

/* A frame that may be the caller. */
struct candidate {
    struct frame frame;
    bool names_callee; /* its call leads to the callee, and could not lead just anywhere */
};

enum verdict {
    VERDICT_FALSE,
    VERDICT_OPEN, /* the chain cannot be followed far enough to tell */
    VERDICT_BORNE_OUT,
    VERDICT_START_UP, /* borne out, as one of the outermost frames, which call only once */
};

/* Whether the frames from `candidate` upwards form a chain in which every call fits its callee.
 *
 * The calls that `callee` itself made earlier leave such a chain in its uninitialised locals, and that chain leads back
 * into `callee`. So only a call that names `callee` is believed to be a recursion. */
static enum verdict judge(const struct stepper *stepper, const struct frame *callee, const struct candidate *candidate)
{
    struct stack_window strict_window = *stepper->window;
    strict_window.stale = true;
    struct stepper strict = {stepper->unwinder, &strict_window};
    struct frame frame = candidate->frame;
    for (unsigned witnesses = 1; witnesses < ENOUGH_WITNESSES; witnesses++) {
        if (!candidate->names_callee && same_function(&frame.rule, &callee->rule))
            return VERDICT_FALSE;
        enum step_result result = step_to_caller(&strict, &frame);
        if (result == STEP_NEEDS_FRAME_POINTER)
            result = step_by_prologue(&strict, &frame);
        if (result == STEP_NEEDS_FRAME_POINTER ||
            (result == STEP_NEEDS_MEMORY && frame.walk.wanted - frame.walk.registers.values[ARCH_SP] < MAX_SCAN_SIZE))
            return witnesses >= FEWEST_WITNESSES ? VERDICT_BORNE_OUT : VERDICT_OPEN;
        if (result == STEP_OUTERMOST && (candidate->names_callee || witnesses > 1))
            return witnesses <= START_UP_FRAMES ? VERDICT_START_UP : VERDICT_BORNE_OUT;
        if (result != STEP_TAKEN)
            return VERDICT_FALSE;
    }
    return VERDICT_BORNE_OUT;
}

static bool points_into_module(const struct stepper *stepper, uint64_t slot)
{
    const struct unwinder *unwinder = stepper->unwinder;
    struct stack_reader reader = stack_reader_over(stepper->window);
    struct run_address address = {stack_read(&reader, slot, ARCH_WORD_SIZE)};
    struct code_region region;
    return address.value && unwinder->find_code(unwinder->context, address, &region) && region.module;
}

/* The caller that `callee` would have if its frame pointer were `fp`. */
static bool propose(const struct stepper *stepper, const struct frame *callee, uint64_t fp, struct candidate *candidate)
{
    if (!points_into_module(stepper, fp + ARCH_WORD_SIZE))
        return false;
    struct frame *caller = &candidate->frame;
    *caller = *callee;
    if (step_supposing_frame_pointer(stepper, caller, fp) != STEP_TAKEN || !caller->region.module)
        return false;
    enum reach reach = reach_of_call(stepper->unwinder, caller, callee);
    candidate->names_callee = reach == REACH_YES;
    return reach != REACH_NO;
}

/* Takes the lowest candidate that names the callee, or else the only one that could have called anything. Of two such,
 * the lower may be dead: left by an earlier call from the higher. Nothing tells which it is, so neither is taken. */
static enum step_result scan(const struct stepper *stepper, struct frame *frame, struct frame_distance distance)
{
    uint64_t sp = frame->walk.registers.values[ARCH_SP];
    uint64_t fp = sp + distance.least + (0 - sp - distance.least) % ARCH_WORD_SIZE;
    uint64_t end = distance.slack == FRAME_SLACK_ANY ? sp + MAX_SCAN_SIZE : fp + distance.slack + 1;
    struct frame caller = *frame;
    /* Without call frame information it is not even certain that a return address is on the stack. */
    unsigned rivals = frame->rule.flags & RULE_HAS_FDE ? 0 : 2;
    bool is_open = false;
    for (; fp < end && window_holds(stepper->window, fp, 2L * ARCH_WORD_SIZE); fp += ARCH_WORD_SIZE) {
        struct candidate candidate;
        if (!propose(stepper, frame, fp, &candidate) || (rivals > 1 && !candidate.names_callee))
            continue;
        enum verdict verdict = judge(stepper, frame, &candidate);
        is_open |= verdict == VERDICT_OPEN;
        if (verdict >= VERDICT_BORNE_OUT && candidate.names_callee) {
            *frame = candidate.frame;
            return STEP_TAKEN;
        }
        if (verdict == VERDICT_BORNE_OUT || (verdict == VERDICT_START_UP && rivals == 0)) {
            caller = candidate.frame;
            rivals++;
        }
    }
    if (rivals == 1 && !is_open) {
        *frame = caller;
        return STEP_TAKEN;
    }
    frame->walk.wanted = sp;
    return rivals <= 1 && (is_open || fp < end) ? STEP_NEEDS_MEMORY : STEP_FAILED;
}

enum step_result step_recovering_frame_pointer(const struct stepper *stepper, struct frame *frame)
{
    /* Of generated code it is not even known where its frame would end, so any caller further up would seem to fit. */
    if (!frame->region.module)
        return STEP_FAILED;
    enum step_result result = step_by_prologue(stepper, frame);
    if (result == STEP_NEEDS_FRAME_POINTER)
        return scan(stepper, frame, distance_from_code(stepper->unwinder, frame));
    return result == STEP_FAILED ? scan(stepper, frame, (struct frame_distance){0, FRAME_SLACK_ANY}) : result;
}

static enum step_result step_to_named_caller(const struct stepper *stepper, struct frame *frame)
{
    uint64_t sp = frame->walk.registers.values[ARCH_SP];
    for (int32_t size = ARCH_WORD_SIZE; size <= MAX_UNDESCRIBED_FRAME_SIZE; size += ARCH_WORD_SIZE) {
        if (!points_into_module(stepper, sp + (uint64_t)size - ARCH_WORD_SIZE))
            continue;
        struct candidate candidate = {*frame, .names_callee = true};
        if (step_supposing_size(stepper, &candidate.frame, size) != STEP_TAKEN || !candidate.frame.region.module)
            continue;
        enum reach reach = reach_of_call(stepper->unwinder, &candidate.frame, frame);
        if (reach == REACH_NO || judge(stepper, frame, &candidate) < VERDICT_BORNE_OUT)
            continue;
        /* If this one is the caller, one that is named further up would skip frames. */
        if (reach == REACH_ANYWHERE)
            break;
        *frame = candidate.frame;
        return STEP_TAKEN;
    }
    return STEP_FAILED;
}

enum step_result step_as_last_resort(const struct stepper *stepper, struct frame *frame)
{
    /* In a stale window it is more likely the stack that is wrong than the rule. */
    if (!frame->region.module || stepper->window->stale)
        return STEP_FAILED;
    struct candidate traced = {*frame};
    if (frame->rule.flags & RULE_HAS_FDE && step_despite_cfi(stepper, &traced.frame) == STEP_TAKEN &&
        traced.frame.region.module &&
        (reach_of_call(stepper->unwinder, &traced.frame, frame) == REACH_YES ||
         judge(stepper, frame, &traced) >= VERDICT_BORNE_OUT)) {
        *frame = traced.frame;
        return STEP_TAKEN;
    }
    return step_to_named_caller(stepper, frame);
}
