#include "unwind/reach.h"

#include "arch/instruction.h"
#include "unwind/cfi_row.h"
#include "unwind/lookup.h"

enum { MAX_PIECES = 48, MAX_INSTRUCTIONS = 1 << 17, MAX_BRANCH_WITHIN_FUNCTION = 64 * 1024 };

/* A function, or what seems to be one. Until it is swept, it is empty. */
struct piece {
    uint64_t start;
    uint64_t end;
};

struct search {
    struct unwind_module *module;
    uint64_t goal;
    struct piece pieces[MAX_PIECES];
    size_t count;
    unsigned instructions;
    bool is_open; /* control may go where the search cannot follow */
};

static bool piece_holds(struct piece piece, uint64_t address)
{
    return address >= piece.start && address < piece.end;
}

static bool is_swept(const struct search *search, uint64_t address)
{
    for (size_t i = 0; i < search->count; i++)
        if (piece_holds(search->pieces[i], address))
            return true;
    return false;
}

static void add_piece(struct search *search, uint64_t address)
{
    if (is_swept(search, address))
        return;
    struct fde fde;
    if (module_find_fde(search->module, address, &fde))
        address = fde.start;
    for (size_t i = 0; i < search->count; i++)
        if (search->pieces[i].start == address)
            return;
    if (search->count < MAX_PIECES)
        search->pieces[search->count++] = (struct piece){address, address};
    else
        search->is_open = true;
}

static bool decode(struct search *search, uint64_t address, struct instruction *instruction)
{
    struct module_range code = module_code_at(search->module, address);
    bool decoded = search->instructions++ < MAX_INSTRUCTIONS &&
                   instruction_decode(code.bytes, address - code.address, instruction);
    search->is_open |= !decoded;
    return decoded;
}

/* Whether the function has more than its return address on the stack, so that a jump from here is no tail call. */
static bool has_frame_at(const struct fde *fde, uint64_t address)
{
    struct cfi_row row;
    return cfi_row_at(fde, (struct link_address){address}, &row) && row.cfa_expression.size == 0 &&
           (row.cfa_register != ARCH_SP || row.cfa_offset > ARCH_WORD_SIZE);
}

/* Only a part that was split off a function starts with a frame, and a switch may be the only way into it. */
static bool goal_is_split_part(const struct search *search)
{
    struct fde fde;
    return search->goal != REACH_OUTSIDE.value && module_find_fde(search->module, search->goal, &fde) &&
           has_frame_at(&fde, fde.start);
}

static void sweep_function(struct search *search, const struct fde *fde, bool *has_switch)
{
    bool runs_on = false;
    struct instruction instruction;
    uint64_t at = fde->start;
    for (; at - fde->start < fde->size && decode(search, at, &instruction); at += instruction.size) {
        enum operation operation = instruction.operation;
        if (operation == OP_BRANCH || operation == OP_JUMP) {
            add_piece(search, instruction_target(&instruction, at));
        } else if ((operation == OP_JUMP_INDIRECT || operation == OP_JUMP_GLOBAL) && !search->is_open) {
            search->is_open = operation == OP_JUMP_GLOBAL || !has_frame_at(fde, at);
            *has_switch = true;
        }
        if (search->is_open)
            return;
        if (operation != OP_NOP) /* a call at the very end does not return */
            runs_on = !instruction_ends_flow(&instruction) && operation != OP_CALL && operation != OP_CALL_INDIRECT;
    }
    if (runs_on)
        add_piece(search, at);
}

/* Code without an FDE ends where control stops and no branch leads further. */
static void sweep_bare_code(struct search *search, struct piece *piece)
{
    uint64_t furthest = piece->start;
    struct instruction instruction;
    while (decode(search, piece->end, &instruction)) {
        uint64_t target = instruction_target(&instruction, piece->end);
        enum operation operation = instruction.operation;
        piece->end += instruction.size;
        bool is_ahead = target - piece->end < MAX_BRANCH_WITHIN_FUNCTION;
        if (is_ahead && (operation == OP_BRANCH || (operation == OP_JUMP && target <= furthest)))
            furthest = MAX(furthest, target);
        else if (operation == OP_BRANCH || operation == OP_JUMP)
            add_piece(search, target);
        search->is_open |= operation == OP_JUMP_INDIRECT || operation == OP_JUMP_GLOBAL;
        if (instruction_ends_flow(&instruction) && piece->end > furthest)
            return;
    }
}

enum reach code_reach(struct unwind_module *module, struct link_address entry, struct link_address goal)
{
    struct search search = {.module = module, .goal = goal.value};
    bool has_switch = false;
    add_piece(&search, entry.value);
    for (size_t i = 0; i < search.count && !search.is_open; i++) {
        struct piece *piece = &search.pieces[i];
        struct fde fde;
        if (is_swept(&search, piece->start))
            continue;
        if (module_find_fde(module, piece->start, &fde)) {
            piece->end = fde.start + fde.size;
            if (!piece_holds(*piece, goal.value))
                sweep_function(&search, &fde, &has_switch);
        } else {
            sweep_bare_code(&search, piece);
        }
        if (piece_holds(*piece, goal.value))
            return REACH_YES;
    }
    if (search.is_open)
        return REACH_ANYWHERE;
    return has_switch && goal_is_split_part(&search) ? REACH_YES : REACH_NO;
}
