#include "unwind/walk.h"

#include "unwind/recover.h"
#include "unwind/stack_reader.h"

void walk_init(struct walk *walk, const struct registers *registers)
{
    *walk = (struct walk){.registers = *registers};
}

static inline void place_frame(const struct frame_list *frames, size_t index, struct run_address address, uint64_t sp)
{
    frames->addresses[index] = address;
    if (frames->stack_pointers)
        frames->stack_pointers[index] = sp;
}

static inline uint64_t word_below(const uint8_t *top, size_t words)
{
    uint64_t word;
    __builtin_memcpy(&word, top - words * ARCH_WORD_SIZE, sizeof word);
    return word;
}

static inline void restore_preserved(uint64_t *values, const struct frame_layout *layout, const uint8_t *top)
{
    if (!layout->saved)
        return;
#pragma GCC unroll 8
    for (unsigned i = 0; i < ARCH_PRESERVED_COUNT; i++)
        if (layout->slots[i])
            values[arch_preserved(i)] = word_below(top, layout->slots[i]);
}

/* The cached rule for a return address. `region` is that of the callee, and becomes that of the caller. */
static inline const struct rule *find_caller(const struct unwinder *unwinder, struct code_region *region, uint64_t pc)
{
    struct run_address site = call_site_of((struct return_address){pc});
    if (unlikely(site.value - region->start >= region->end - region->start)) {
        struct code_region found;
        if (!unwinder->find_code(unwinder->context, site, &found) || !found.module)
            return NULL;
        *region = found;
    }
    return rule_cache_find(unwinder->cache, region->module->id, pc - region->bias, RULE_IN_CALL);
}

/* Takes the steps for which everything is at hand: a layout, its slots, the caller's rule, and any proof that is due.
 * It is step_to_caller without the copies, and leaves all else to that. */
static void take_cached_steps(const struct stepper *stepper, struct frame *frame, struct frame_list *frames)
{
    const struct stack_window window = *stepper->window;
    const struct rule *rule = &frame->rule;
    struct code_region region = frame->region;
    uint64_t *values = frame->walk.registers.values;
    uint64_t sp = values[ARCH_SP];
    uint32_t doubtful = frame->walk.doubtful;
    uint32_t known = frame->walk.registers.known;
    size_t count = frames->count;

    while (count < frames->capacity && (rule->kind == RULE_LAYOUT || rule->kind == RULE_TRACED) &&
           !(rule->flags & (RULE_INTERRUPTS | RULE_CLONE_RETURN))) {
        const struct frame_layout *layout = &rule->layout;
        uint64_t base = sp;
        if (layout->cfa_register != ARCH_SP) {
            if (!((known & ~doubtful) >> layout->cfa_register & 1))
                break;
            base = values[layout->cfa_register];
        }
        uint64_t cfa = base + (uint64_t)layout->cfa_offset;
        uint64_t span = (uint64_t)layout->depth * ARCH_WORD_SIZE;
        if (cfa - span < sp || !window_holds(&window, cfa - span, span))
            break;
        const uint8_t *top = window.bytes.data + (cfa - window.start);
        uint64_t pc = word_below(top, 1);
        const struct rule *caller = find_caller(stepper->unwinder, &region, pc);
        if (!caller || !(caller->flags & RULE_AFTER_CALL) ||
            ((window.stale || rule->kind == RULE_TRACED) && !rule_is_known_to_call(caller, rule)))
            break;

        restore_preserved(values, layout, top);
        known = (known & ARCH_PRESERVED_MASK & ~(uint32_t)layout->lost) | layout->saved;
        doubtful &= ~(uint32_t)layout->saved;
        sp = cfa;
        rule = caller;
        frame->region = region;
        place_frame(frames, count++, call_site_of((struct return_address){pc}), sp);
    }
    if (count == frames->count)
        return;
    frames->count = count;
    frame->rule = *rule;
    frame->walk.in_call = true;
    frame->walk.doubtful = doubtful;
    frame->walk.registers.known = known;
    registers_set(&frame->walk.registers, ARCH_SP, sp);
    registers_set(&frame->walk.registers, ARCH_PC, rule->pc + frame->region.bias);
}

static enum walk_end take_steps(const struct stepper *stepper, struct frame *frame, struct frame_list *frames)
{
    for (;;) {
        take_cached_steps(stepper, frame, frames);
        if (frame->rule.kind == RULE_OUTERMOST)
            return WALK_COMPLETE;
        if (frames->count >= frames->capacity)
            return WALK_FULL;
        enum step_result result = step_to_caller(stepper, frame);
        if (result == STEP_NEEDS_FRAME_POINTER)
            result = step_recovering_frame_pointer(stepper, frame);
        else if (result == STEP_FAILED)
            result = step_as_last_resort(stepper, frame);
        if (result == STEP_OUTERMOST)
            return WALK_COMPLETE;
        if (result != STEP_TAKEN)
            return result == STEP_NEEDS_MEMORY ? WALK_NEEDS_MEMORY : WALK_STUCK;
        place_frame(frames, frames->count++, frame_address(frame), frame->walk.registers.values[ARCH_SP]);
    }
}

enum walk_end walk_frames(const struct unwinder *unwinder, struct walk *walk, const struct stack_window *window,
                          struct frame_list *frames)
{
    if (!walk->started) {
        if (frames->count >= frames->capacity)
            return WALK_FULL;
        const uint64_t *values = walk->registers.values;
        place_frame(frames, frames->count++, (struct run_address){values[ARCH_PC]}, values[ARCH_SP]);
        walk->started = true;
    }
    struct frame frame = {.walk = *walk};
    if (!frame_locate(unwinder, &frame))
        return WALK_STUCK;
    enum walk_end end = take_steps(&(struct stepper){unwinder, window}, &frame, frames);
    *walk = frame.walk;
    return end;
}
