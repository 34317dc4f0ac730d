#include "unwind/trace.h"

#include "arch/instruction.h"

enum { MAX_INSTRUCTIONS = 4096, MAX_PENDING = 12, VISITED_BITS = 2048, MAX_FRAME_SIZE = 1 << 30 };

/* A stack address, as an offset from the value that a register had when the trace began. */
struct place {
    int32_t offset;
    uint8_t base; /* ARCH_SP, ARCH_FP or ARCH_NO_REGISTER */
};

static const struct place nowhere = {0, ARCH_NO_REGISTER};

/* The state along one way through the code. */
struct path {
    uint64_t position;
    struct place sp;
    struct place fp;
    struct place sp_at_call;                     /* the highest at any call */
    struct place stored[ARCH_PRESERVED_COUNT];   /* where this path has put each register */
    struct place restored[ARCH_PRESERVED_COUNT]; /* where it has found a value that was put there earlier */
    bool pushed_global;                          /* by the latest instruction */
};

struct tracer {
    struct bytes code;
    struct path pending[MAX_PENDING];
    size_t pending_count;
    uint64_t visited[VISITED_BITS / 64]; /* jump targets, hashed: a collision only gives up a path */
    enum trace_evidence evidence;
    struct frame_layout *layout;
};

static struct place moved(struct place place, int64_t distance)
{
    int64_t offset = place.offset + distance;
    if (place.base == ARCH_NO_REGISTER || offset < -MAX_FRAME_SIZE || offset > MAX_FRAME_SIZE)
        return nowhere;
    return (struct place){(int32_t)offset, place.base};
}

static bool same_place(struct place a, struct place b)
{
    return a.base != ARCH_NO_REGISTER && a.base == b.base && a.offset == b.offset;
}

static bool may_lie_above(struct place a, struct place b)
{
    return a.base != b.base || a.offset > b.offset;
}

static struct place operand_of(const struct path *path, const struct instruction *instruction)
{
    if (instruction->base != ARCH_SP && instruction->base != ARCH_FP)
        return nowhere;
    return moved(instruction->base == ARCH_SP ? path->sp : path->fp, instruction->offset);
}

/* Takes `slot` as the place of the return address, unless better evidence is at hand. */
static void conclude(struct tracer *tracer, const struct path *path, struct place slot, enum trace_evidence evidence)
{
    /* A function that calls has a frame. If it seems to have none, the call does not return, and the path has run on
     * into the next function. */
    if (evidence <= tracer->evidence || slot.base == ARCH_NO_REGISTER || slot.offset < 0 ||
        !may_lie_above(slot, path->sp_at_call))
        return;
    struct frame_layout layout = layout_at((enum arch_register)slot.base, slot.offset + ARCH_WORD_SIZE);
    for (unsigned i = 0; i < ARCH_PRESERVED_COUNT; i++) {
        struct place restored = path->restored[i];
        if (restored.base == ARCH_NO_REGISTER)
            continue;
        if (restored.base != slot.base || !layout_save(&layout, i, (int64_t)restored.offset - layout.cfa_offset))
            layout.lost |= (uint16_t)(1U << arch_preserved(i));
    }
    *tracer->layout = layout;
    tracer->evidence = evidence;
}

static void assign(struct path *path, enum arch_register reg, struct place value)
{
    if (reg == ARCH_SP)
        path->sp = value;
    else if (reg == ARCH_FP)
        path->fp = value;
}

static void store(struct path *path, enum arch_register reg, struct place place)
{
    for (unsigned i = 0; i < ARCH_PRESERVED_COUNT; i++)
        if (arch_preserved(i) == reg && path->stored[i].base == ARCH_NO_REGISTER)
            path->stored[i] = place;
}

static void load(struct path *path, enum arch_register reg, struct place place)
{
    for (unsigned i = 0; i < ARCH_PRESERVED_COUNT; i++)
        if (arch_preserved(i) == reg)
            path->restored[i] = same_place(path->stored[i], place) ? nowhere : place;
    assign(path, reg, nowhere);
}

static void pop(struct tracer *tracer, struct path *path, enum arch_register reg)
{
    struct place top = path->sp;
    bool ends_frame = reg == ARCH_FP && same_place(top, path->fp);
    path->sp = moved(top, ARCH_WORD_SIZE);
    load(path, reg, top);
    if (ends_frame)
        conclude(tracer, path, path->sp, TRACE_FRAME_POINTER);
}

/* The frame pointer has just been set. In a prologue, its old value lies where it points. */
static bool may_be_in_prologue(const struct path *path)
{
    return path->sp_at_call.base == ARCH_NO_REGISTER &&
           (same_place(path->stored[ARCH_FP_INDEX], path->fp) || same_place(path->sp, (struct place){0, ARCH_SP}));
}

static void apply_to_stack(struct tracer *tracer, struct path *path, const struct instruction *instruction)
{
    switch (instruction->operation) {
    case OP_PUSH:
    case OP_PUSH_GLOBAL:
        path->sp = moved(path->sp, -ARCH_WORD_SIZE);
        store(path, instruction->reg, path->sp);
        break;
    case OP_POP:
        pop(tracer, path, instruction->reg);
        break;
    case OP_LEAVE:
        path->sp = path->fp;
        pop(tracer, path, ARCH_FP);
        break;
    case OP_ADD:
        assign(path, instruction->reg, operand_of(path, instruction));
        if (instruction->reg == ARCH_FP && instruction->base == ARCH_SP && may_be_in_prologue(path))
            conclude(tracer, path, moved(path->fp, ARCH_WORD_SIZE), TRACE_FRAME_POINTER);
        break;
    case OP_LOAD:
        load(path, instruction->reg, operand_of(path, instruction));
        break;
    case OP_STORE:
        store(path, instruction->reg, operand_of(path, instruction));
        break;
    case OP_ALIGN:
    case OP_CLOBBER:
        assign(path, instruction->reg, nowhere);
        break;
    case OP_CALL:
    case OP_CALL_INDIRECT:
        if (may_lie_above(path->sp, path->sp_at_call))
            path->sp_at_call = path->sp;
        break;
    default:
        break;
    }
}

static bool visit(struct tracer *tracer, uint64_t position)
{
    uint64_t *word = &tracer->visited[position % VISITED_BITS / 64];
    uint64_t bit = UINT64_C(1) << position % 64;
    bool is_new = !(*word & bit);
    *word |= bit;
    return is_new;
}

/* Runs one instruction. False at the end of the path. */
static bool advance(struct tracer *tracer, struct path *path)
{
    struct instruction instruction;
    if (!instruction_decode(tracer->code, path->position, &instruction))
        return false;
    uint64_t target = instruction_target(&instruction, path->position);
    bool is_lazy_binding = path->pushed_global;
    path->pushed_global = instruction.operation == OP_PUSH_GLOBAL;
    path->position += instruction.size;
    switch (instruction.operation) {
    case OP_BRANCH:
        if (tracer->pending_count < MAX_PENDING && visit(tracer, target)) {
            tracer->pending[tracer->pending_count] = *path;
            tracer->pending[tracer->pending_count++].position = target;
        }
        return true;
    case OP_JUMP:
        path->position = target;
        return visit(tracer, target);
    case OP_JUMP_GLOBAL: /* the head of a PLT passes the resolver two words on the stack */
        conclude(tracer, path, moved(path->sp, is_lazy_binding ? 2 * ARCH_WORD_SIZE : 0), TRACE_RETURN);
        return false;
    case OP_JUMP_INDIRECT:
        conclude(tracer, path, path->sp, TRACE_JUMP);
        return false;
    case OP_RETURN:
        conclude(tracer, path, path->sp, TRACE_RETURN);
        return false;
    default:
        apply_to_stack(tracer, path, &instruction);
        return !instruction_ends_flow(&instruction);
    }
}

/* Assembly may call without a frame, and return at once. */
static bool returns_at(struct bytes code, uint64_t position)
{
    struct instruction instruction;
    return instruction_decode(code, position, &instruction) && instruction.operation == OP_RETURN;
}

enum trace_evidence trace_layout(struct bytes code, uint64_t position, bool in_call, struct frame_layout *layout)
{
    struct tracer tracer = {.code = code, .layout = layout};
    struct path path = {.position = position, .sp = {0, ARCH_SP}, .fp = {0, ARCH_FP}};
    path.sp_at_call = in_call && !returns_at(code, position) ? path.sp : nowhere;
    for (unsigned i = 0; i < ARCH_PRESERVED_COUNT; i++)
        path.stored[i] = path.restored[i] = nowhere;

    for (unsigned count = 0; count < MAX_INSTRUCTIONS && tracer.evidence != TRACE_RETURN; count++) {
        if (advance(&tracer, &path))
            continue;
        if (tracer.pending_count == 0)
            break;
        path = tracer.pending[--tracer.pending_count];
    }
    return tracer.evidence;
}
