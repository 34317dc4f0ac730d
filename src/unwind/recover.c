#include "unwind/recover.h"

#include "unwind/stack_reader.h"

enum {
    MAX_SCAN_SIZE = 1 << 20,
    ENOUGH_WITNESSES = 32, /* frames that need no further ones to bear them out */
    FEWEST_WITNESSES = 3,  /* when the window ends first */
};

static bool offset_from_code(const struct unwinder *unwinder, const struct frame *frame, uint64_t *offset)
{
    if (!unwinder->frame_pointer_offset || !(frame->rule.flags & RULE_HAS_FDE))
        return false;
    struct unwind_module *module = frame->region.module;
    struct rule *rule = rule_get(unwinder->cache, module, frame->rule.pc, frame->rule.variant);
    if (rule->has_frame_pointer_offset == ANSWER_NOT_ASKED) {
        uint64_t answer = 0;
        bool found = unwinder->frame_pointer_offset(module, (struct link_address){rule->function},
                                                    (struct link_address){rule_site(rule)}, &answer);
        rule->has_frame_pointer_offset = found && answer <= UINT32_MAX ? ANSWER_YES : ANSWER_NO;
        rule->frame_pointer_offset = (uint32_t)answer;
    }
    *offset = rule->frame_pointer_offset;
    return rule->has_frame_pointer_offset == ANSWER_YES;
}

static bool same_function(const struct rule *a, const struct rule *b)
{
    return a->module_id == b->module_id && a->function == b->function;
}

/* A frame that may be the caller, and what speaks for it. */
struct candidate {
    struct frame frame;
    bool names_callee; /* its call leads to the callee, and could not lead just anywhere */
    uint64_t top;      /* the stack pointer of the last frame that bore it out */
};

/* Whether the frames from `candidate` upwards form a chain in which every call fits its callee.
 *
 * The calls that `callee` itself made earlier leave such a chain in its uninitialised locals, and that chain leads back
 * into `callee`. So only a call that names `callee` is believed to be a recursion. */
static bool is_borne_out(const struct stepper *stepper, const struct frame *callee, struct candidate *candidate)
{
    struct stack_window strict_window = *stepper->window;
    strict_window.stale = true;
    struct stepper strict = {stepper->unwinder, &strict_window};
    struct frame frame = candidate->frame;
    for (unsigned witnesses = 1; witnesses < ENOUGH_WITNESSES; witnesses++) {
        if (!candidate->names_callee && same_function(&frame.rule, &callee->rule))
            return false;
        candidate->top = frame.walk.registers.values[ARCH_SP];
        enum step_result result = step_to_caller(&strict, &frame);
        if (result == STEP_NEEDS_MEMORY)
            return witnesses >= FEWEST_WITNESSES && frame.walk.wanted - candidate->top < MAX_SCAN_SIZE;
        if (result != STEP_TAKEN)
            return result == STEP_OUTERMOST && (candidate->names_callee || witnesses > 1);
    }
    return true;
}

/* The caller that `callee` would have if its frame pointer were `fp`. */
static bool propose(const struct stepper *stepper, const struct frame *callee, uint64_t fp, struct candidate *candidate)
{
    const struct unwinder *unwinder = stepper->unwinder;
    struct stack_reader reader = stack_reader_over(stepper->window);
    struct run_address returns_to = {stack_read(&reader, fp + ARCH_WORD_SIZE, ARCH_WORD_SIZE)};
    struct code_region region;
    if (!returns_to.value || !unwinder->find_code(unwinder->context, returns_to, &region) || !region.module)
        return false;
    struct frame *caller = &candidate->frame;
    *caller = *callee;
    if (step_supposing_frame_pointer(stepper, caller, fp) != STEP_TAKEN || !caller->region.module)
        return false;
    const struct rule *call = rule_get(unwinder->cache, caller->region.module, caller->rule.pc, caller->rule.variant);
    candidate->names_callee = !(call->flags & (RULE_CALLS_ANYTHING | RULE_PLANTED));
    return true;
}

/* Takes the lowest candidate that is borne out. One that could have called anything yields to one that names the callee
 * and lies among its witnesses. */
static enum step_result scan(const struct stepper *stepper, struct frame *frame)
{
    uint64_t sp = frame->walk.registers.values[ARCH_SP];
    if (sp < stepper->window->start) {
        frame->walk.wanted = sp;
        return STEP_NEEDS_MEMORY;
    }
    struct candidate best = {.top = sp + MAX_SCAN_SIZE};
    bool found = false;
    for (uint64_t fp = sp + (0 - sp) % ARCH_WORD_SIZE;
         fp < best.top && !best.names_callee && window_holds(stepper->window, fp, 2L * ARCH_WORD_SIZE);
         fp += ARCH_WORD_SIZE) {
        struct candidate candidate;
        if (propose(stepper, frame, fp, &candidate) && (!found || candidate.names_callee) &&
            is_borne_out(stepper, frame, &candidate)) {
            best = candidate;
            found = true;
        }
    }
    if (found)
        *frame = best.frame;
    return found ? STEP_TAKEN : STEP_FAILED;
}

enum step_result step_recovering_frame_pointer(const struct stepper *stepper, struct frame *frame)
{
    /* Of generated code it is not even known where its frame would end, so any caller further up would seem to fit. */
    if (!frame->region.module)
        return STEP_FAILED;
    uint64_t offset;
    if (offset_from_code(stepper->unwinder, frame, &offset)) {
        enum step_result result =
            step_supposing_frame_pointer(stepper, frame, frame->walk.registers.values[ARCH_SP] + offset);
        if (result == STEP_TAKEN || result == STEP_NEEDS_MEMORY)
            return result;
    }
    return scan(stepper, frame);
}
