#include "agent/stack.h"

/* Beyond this, a page is taken to be on another stack. */
#define MAX_STRIDE (8 * MIB)

/* The unwinder does not tell where it found the frame pointer. */
#define UNKNOWN_SLOT UINT64_MAX

struct climb {
    struct tracked_frame at;
    size_t count;  /* of fresh frames */
    size_t shared; /* the last stack's frames that the climb may yet meet */
    bool is_over;
};

static size_t tracker_size(void)
{
    return sizeof(struct stack_tracker) + rule_cache_size(TRACKER_RULES);
}

struct stack_tracker *tracker_of(struct wire_seat *seat)
{
    if (likely(seat->tracker))
        return seat->tracker;
    struct stack_tracker *tracker = kernel_allocate(tracker_size());
    if (!tracker)
        return NULL;
    SYSCALL(madvise, (long)tracker, (long)tracker_size(), MADV_DONTFORK);
    SYSCALL(madvise, (long)tracker, (long)tracker_size(), MADV_NOHUGEPAGE);
    tracker->rules = rule_cache_init(tracker->rule_memory, TRACKER_RULES);
    return seat->tracker = tracker;
}

void tracker_destroy(struct stack_tracker *tracker)
{
    kernel_unmap(tracker, tracker_size());
}

static uint64_t page_of(uint64_t address)
{
    return address & -(uint64_t)ARCH_PAGE_SIZE;
}

/* Wrong unwind tables, or the end of a coroutine's stack, must not lead to a fault. */
bool tracker_can_read(struct stack_tracker *tracker, uint64_t start, uint64_t end)
{
    while (start < tracker->readable_start && tracker->readable_start - start < MAX_STRIDE / 32 &&
           kernel_can_read(tracker->readable_start - ARCH_PAGE_SIZE))
        tracker->readable_start -= ARCH_PAGE_SIZE;
    if (start < tracker->readable_start || start > tracker->readable_end)
        tracker->readable_start = tracker->readable_end = page_of(start);
    while (tracker->readable_end < end && end - tracker->readable_end < MAX_STRIDE &&
           kernel_can_read(tracker->readable_end))
        tracker->readable_end += ARCH_PAGE_SIZE;
    return start < end && end <= tracker->readable_end;
}

static uint64_t word_at(uint64_t address)
{
    return *(const volatile uint64_t *)address;
}

/* The outermost of the frames from `met` on that are as they were. The same return address in the same slot means
 * the same next slot, unless the frame rests on a frame pointer: alloca leaves old return addresses lying about. */
static const struct tracked_frame *verify(const struct tracked_frame *frames, const struct tracked_frame *met,
                                          uint64_t frame_pointer)
{
    uint64_t saved_at = 0;
    for (; met > frames && word_at(met[-1].slot) == met[-1].word; met--) {
        saved_at = met[-1].frame_pointer_slot ? met[-1].frame_pointer_slot : saved_at;
        if (met[-1].frame_pointer && saved_at != UNKNOWN_SLOT &&
            met[-1].frame_pointer != (saved_at ? word_at(saved_at) : frame_pointer))
            break;
    }
    return met;
}

static bool meets_last_stack(const struct stack_tracker *tracker, struct climb *climb)
{
    const struct tracked_frame *frames = tracker->frames;
    while (climb->shared && frames[climb->shared - 1].slot < climb->at.slot)
        climb->shared--;
    if (!climb->shared)
        return false;
    const struct tracked_frame *met = &frames[climb->shared - 1];
    if (met->slot != climb->at.slot || met->word != climb->at.word ||
        (met->frame_pointer && met->frame_pointer != climb->at.frame_pointer))
        return false;
    met = verify(frames, met, climb->at.frame_pointer);
    if (met > frames)
        climb->shared = (size_t)(met - frames) - 1;
    return met == frames;
}

static void end_climb(struct stack_tracker *tracker, struct climb *climb, bool is_cut)
{
    tracker->is_cut = is_cut;
    climb->shared = 0;
    climb->is_over = true;
}

/* A frame that a signal interrupted has no slot, so it is given one that never verifies. */
__attribute__((noinline)) static void climb_by_unwinder(struct stack_tracker *tracker, struct climb *climb)
{
    struct walk walk = {.in_call = true, .started = true};
    registers_set(&walk.registers, ARCH_PC, climb->at.return_address);
    registers_set(&walk.registers, ARCH_SP, climb->at.slot + ARCH_WORD_SIZE);
    registers_set(&walk.registers, ARCH_FP, climb->at.frame_pointer);
    enum walk_end end;
    while ((end = step_by_unwinder(tracker, &walk)) == WALK_FULL && !walk.in_call && climb->count < MAX_STACK_DEPTH - 1)
        tracker->fresh[climb->count++] =
            (struct tracked_frame){climb->at.slot, ~climb->at.word, 0, walk.registers.values[ARCH_PC] + 1};
    climb->at.slot = walk.registers.values[ARCH_SP] - ARCH_WORD_SIZE;
    climb->at.frame_pointer = walk.registers.values[ARCH_FP];
    climb->at.frame_pointer_slot = UNKNOWN_SLOT;
    if (end != WALK_FULL || !walk.in_call ||
        !tracker_can_read(tracker, climb->at.slot, climb->at.slot + ARCH_WORD_SIZE))
        end_climb(tracker, climb, end != WALK_COMPLETE);
}

static void climb_one(struct stack_tracker *tracker, struct climb *climb)
{
    struct tracked_frame *at = &climb->at;
    uint64_t pc = at->return_address = behind_stub(at->word);
    struct step *step = &tracker->steps[(pc ^ pc >> STEP_CACHE_BITS) % (1 << STEP_CACHE_BITS)];
    if (unlikely(step->pc != pc))
        step_compile(tracker, step, pc);
    bool needs_pointer = step->kind == STEP_FROM_FP || step->kind == STEP_BY_UNWINDER;
    tracker->fresh[climb->count++] =
        (struct tracked_frame){at->slot, at->word, needs_pointer ? at->frame_pointer : 0, pc, at->frame_pointer_slot};
    if (unlikely(step->kind != STEP_FROM_SP && step->kind != STEP_FROM_FP)) {
        if (step->kind == STEP_BY_UNWINDER) {
            struct climb copy = *climb;
            climb_by_unwinder(tracker, &copy);
            *climb = copy;
        } else {
            end_climb(tracker, climb, step->kind != STEP_TO_NOWHERE);
        }
        return;
    }
    uint64_t sp = at->slot + ARCH_WORD_SIZE;
    uint64_t cfa = (step->kind == STEP_FROM_SP ? sp : at->frame_pointer) + (uint64_t)step->offset;
    if (unlikely(cfa < sp + (uint64_t)MAX(step->fp_depth, 1) * ARCH_WORD_SIZE ||
                 (cfa > tracker->readable_end && !tracker_can_read(tracker, at->slot, cfa)))) {
        end_climb(tracker, climb, true);
        return;
    }
    at->frame_pointer_slot = step->fp_depth ? cfa - (uint64_t)step->fp_depth * ARCH_WORD_SIZE : 0;
    if (step->fp_depth)
        at->frame_pointer = word_at(at->frame_pointer_slot);
    at->slot = cfa - ARCH_WORD_SIZE;
}

__attribute__((noinline)) static void start_afresh(struct stack_tracker *tracker, uint64_t slot)
{
    uint64_t end = tracker->readable_end;
    tracker_can_read(tracker, slot, slot + ARCH_WORD_SIZE);
    if (tracker->readable_end != end || tracker->generation != modules_generation)
        tracker->depth = 0;
    if (tracker->generation && tracker->generation != modules_generation)
        __builtin_memset(tracker->steps, 0, sizeof tracker->steps);
    tracker->generation = modules_generation;
}

size_t tracker_update(struct stack_tracker *tracker, struct call_place place)
{
    if (unlikely(place.slot < tracker->readable_start || place.slot >= tracker->readable_end ||
                 tracker->generation != atomic_load_explicit(&modules_generation, memory_order_relaxed)))
        start_afresh(tracker, place.slot);
    /* An initialiser would be compiled to a slow string instruction. */
    struct climb climb;
    climb.at.slot = place.slot;
    climb.at.frame_pointer = place.frame_pointer;
    climb.at.return_address = climb.at.frame_pointer_slot = climb.count = 0;
    climb.shared = tracker->depth;
    climb.is_over = false;
    while (!climb.is_over) {
        climb.at.word = word_at(climb.at.slot);
        if (meets_last_stack(tracker, &climb) && likely(climb.shared + climb.count <= MAX_STACK_DEPTH))
            break;
        if (unlikely(climb.count == MAX_STACK_DEPTH || !climb.at.word))
            end_climb(tracker, &climb, true);
        else
            climb_one(tracker, &climb);
    }
    if (climb.shared)
        tracker->frames[climb.shared - 1].frame_pointer_slot = climb.at.frame_pointer_slot;
    tracker->depth = climb.shared + climb.count;
    for (size_t i = 0; i < climb.count; i++)
        tracker->frames[tracker->depth - 1 - i] = tracker->fresh[i];
    return climb.shared;
}
