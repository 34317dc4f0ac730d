/* Where the tracker calls on the unwinder proper. */
#include "agent/stack.h"
#include "unwind/rule.h"

enum { FIRST_COPY_SIZE = 512, COPY_GROWTH = 8, MAX_COPIES = 4 };

struct errand {
    struct stack_tracker *tracker;
    struct step *step;
    struct walk *walk;
    enum walk_end end;
};

/* The program's signal handlers are kept off the tracker's stack. */
static void run_aside(void (*function)(void *errand), struct errand *errand)
{
    signal_set mask = kernel_sigmask(SIG_SETMASK, ~(signal_set)0);
    arch_call_on_stack(function, errand, errand->tracker->stack + TRACKER_STACK_SIZE);
    kernel_sigmask(SIG_SETMASK, mask);
}

static void compile(void *argument)
{
    const struct errand *errand = argument;
    struct step *step = errand->step;
    struct code_region region;
    if (!modules_find_code(NULL, call_site_of((struct return_address){step->pc}), &region))
        return;
    const struct rule *rule = rule_get(errand->tracker->rules, region.module, step->pc - region.bias, RULE_IN_CALL);
    const struct frame_layout *layout = &rule->layout;
    bool is_plain = (rule->kind == RULE_LAYOUT || rule->kind == RULE_TRACED) && rule->flags & RULE_AFTER_CALL &&
                    !(rule->flags & (RULE_INTERRUPTS | RULE_CLONE_RETURN)) &&
                    (layout->cfa_register == ARCH_SP || layout->cfa_register == ARCH_FP);
    if (is_plain && rule->kind == RULE_TRACED && rule_starts_thread((struct rule *)rule, region.module))
        step->kind = STEP_TO_NOWHERE;
    else if (is_plain)
        *step =
            (struct step){step->pc, layout->cfa_offset, layout->cfa_register == ARCH_SP ? STEP_FROM_SP : STEP_FROM_FP,
                          layout->slots[ARCH_FP_INDEX]};
    else
        step->kind = rule->kind == RULE_OUTERMOST ? STEP_TO_NOWHERE : STEP_BY_UNWINDER;
}

void step_compile(struct stack_tracker *tracker, struct step *step, uint64_t pc)
{
    *step = (struct step){pc, .kind = STEP_UNKNOWN};
    run_aside(compile, &(struct errand){tracker, step});
}

/* The unwinder gets a copy, with real return addresses in place of those of stubs. It may reach beyond the stack, into
 * memory that the program is free to unmap, so each page is tried anew. */
static struct stack_window copy_stack(struct stack_tracker *tracker, uint64_t start, size_t size)
{
    start &= -(uint64_t)ARCH_WORD_SIZE;
    size_t count = 0;
    for (uint64_t at = start; count < MIN(size, sizeof tracker->copy) / ARCH_WORD_SIZE; at += ARCH_WORD_SIZE) {
        if ((at == start || at % ARCH_PAGE_SIZE == 0) && !kernel_can_read(at))
            break;
        ((uint64_t *)tracker->copy)[count++] = behind_stub(*(const uint64_t *)at);
    }
    return (struct stack_window){start, {tracker->copy, count * ARCH_WORD_SIZE}};
}

static void unwind(void *argument)
{
    struct errand *errand = argument;
    struct stack_tracker *tracker = errand->tracker;
    struct walk *walk = errand->walk;
    const struct unwinder unwinder = {tracker->rules, NULL, modules_find_code};
    struct run_address address;
    struct frame_list frames = {&address, 0, 1};
    size_t size = FIRST_COPY_SIZE;
    struct stack_window window = copy_stack(tracker, walk->registers.values[ARCH_SP], size);
    errand->end = walk_frames(&unwinder, walk, &window, &frames);
    for (int i = 1; i < MAX_COPIES && errand->end == WALK_NEEDS_MEMORY && !frames.count; i++) {
        size *= COPY_GROWTH;
        window = copy_stack(tracker, walk->wanted, size);
        errand->end = walk_frames(&unwinder, walk, &window, &frames);
    }
    if (frames.count)
        errand->end = WALK_FULL;
}

enum walk_end step_by_unwinder(struct stack_tracker *tracker, struct walk *walk)
{
    struct errand errand = {tracker, .walk = walk};
    run_aside(unwind, &errand);
    return errand.end;
}
