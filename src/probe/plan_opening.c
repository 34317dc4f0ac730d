#include "probe/plan_opening.h"

#include "arch/idioms.h"
#include "decode/references.h"

static const char TOO_SHORT[] = "it is too short for a jump";
static const char ENTERED[] = "other code jumps into its first bytes";

/* The first address from `start` on that is reached in a way that cannot be changed. */
static uint64_t next_unmovable(const struct planner *planner, uint64_t start, uint64_t end)
{
    return code_bits_next(&planner->kept, start, code_bits_next(&planner->map->pinned, start, end));
}

bool planner_padding_is_free(const struct planner *planner, uint64_t start, uint64_t end)
{
    const struct code_map *map = planner->map;
    for (uint64_t at = start; at < end; at++)
        if (!code_bits_has(&map->padding, at) || code_bits_has(&planner->claimed, at))
            return false;
    /* What arrives earlier in the padding runs on through it. */
    while (code_bits_has(&map->padding, start - 1) && code_bits_has(&map->complete, start - 1))
        start--;
    return !code_bits_has(&map->padding, start - 1) && next_unmovable(planner, start, end) == end &&
           !code_bits_any(&map->branched, start, end);
}

static void lower_limit(struct opening *opening, uint64_t limit, const char *obstacle)
{
    if (limit < opening->limit) {
        opening->limit = limit;
        opening->obstacle = obstacle;
    }
}

static void note_branch(struct opening *opening, uint64_t address, const struct code_step *step)
{
    vec_push(&opening->branches, (struct retarget){address, step->target, 0, step->size, step->field_size});
}

static void find_branches_in_cold_part(struct opening *opening, const struct code_map *map, uint64_t start)
{
    struct bytes code = code_map_region(map, start);
    struct code_step step;
    for (uint64_t at = 0; code_step_read(code, start, at, &step); at += step.size)
        if (step.reference == REFERENCE_BRANCH && step.target == opening->address && step.field_size > 1)
            note_branch(opening, start + at, &step);
}

static void find_branches(struct opening *opening, const struct code_map *map, uint64_t end)
{
    struct bytes code = code_map_region(map, opening->address);
    uint64_t cold_part = 0;
    uint64_t trusted_end = end;
    struct code_step step;
    for (uint64_t at = 0; at < code.size; at += step.size) {
        uint64_t address = opening->address + at;
        if (!code_step_read(code, opening->address, at, &step)) {
            /* What follows may be data, which must not be rewritten. */
            trusted_end = MIN(trusted_end, address);
            step = (struct code_step){.size = 1};
        }
        if (step.reference != REFERENCE_BRANCH)
            continue;
        uint64_t distance = step.target - opening->address;
        if (distance < LONGEST_OPENING && address < trusted_end)
            note_branch(opening, address, &step);
        else if (distance < LONGEST_OPENING && (distance || address < end))
            lower_limit(opening, step.target, ENTERED);
        else if (distance >= code.size && step.target - map->starts.start < map->starts.size &&
                 code_bits_has(&map->cold, code_bits_previous(&map->starts, step.target)))
            cold_part = code_bits_previous(&map->starts, step.target);
    }
    if (cold_part)
        find_branches_in_cold_part(opening, map, cold_part);
}

/* After a jump or a return, whatever no branch explains may be where an exception lands. */
static bool is_explained(const struct code_map *map, struct bytes code, uint64_t address)
{
    struct code_step step;
    return code_bits_has(&map->branched, address) || (code_step_read(code, address, 0, &step) && step.flow == FLOW_NOP);
}

static const char *obstacle_in(const struct movable *instruction, bool is_go)
{
    if (instruction->kind == MOVABLE_NOT)
        return "one of its first instructions works only in its own place";
    if (is_go && instruction->may_fault)
        return "one of its first instructions checks for a nil pointer, which Go recognises only in its own place";
    return NULL;
}

/* Adds the instruction at `address`, or else lowers the limit to it. */
static void add_instruction(struct opening *opening, const struct planner *planner, uint64_t address, bool is_go)
{
    struct movable *instruction = &opening->instructions[opening->count];
    if (!movable_read(planner->decoder, function_index_code(planner->map->index, address), address, instruction)) {
        lower_limit(opening, address, "its first instructions cannot be decoded");
        return;
    }
    if (obstacle_in(instruction, is_go)) {
        lower_limit(opening, address, obstacle_in(instruction, is_go));
        return;
    }
    uint64_t end = address + instruction->size;
    if (code_bits_any(&planner->map->branched, address + 1, end)) {
        lower_limit(opening, address, "a branch leads into the middle of one of its first instructions");
        return;
    }
    opening->count++;
    /* A goroutine that a signal has preempted keeps its pc where it cannot be found. */
    if (is_go && opening->count == 1 && end < opening->start + JUMP_SIZE &&
        !idiom_is_stack_check(function_index_code(planner->map->index, address), 0))
        lower_limit(opening, end, "a goroutine may stand within its first bytes");
    if (movable_is_call(instruction))
        lower_limit(opening, end, "a call returns into its first bytes");
}

static void add_trailing_padding(struct opening *opening, const struct planner *planner, uint64_t address)
{
    uint64_t end = address;
    while (end < opening->limit && planner_padding_is_free(planner, end, end + 1))
        end++;
    lower_limit(opening, end, TOO_SHORT);
}

static void add_instructions(struct opening *opening, const struct planner *planner, uint64_t end, uint64_t wanted)
{
    const struct code_map *map = planner->map;
    bool is_go = function_index_is_go(map->index, opening->address);
    bool is_reached = true;
    for (uint64_t at = opening->start; at < opening->limit;) {
        if (code_bits_has(&map->padding, at)) {
            add_trailing_padding(opening, planner, at);
        } else if (at >= end || at >= wanted ||
                   !(is_reached || is_explained(map, function_index_code(map->index, at), at))) {
            lower_limit(opening, at, TOO_SHORT);
        } else {
            add_instruction(opening, planner, at, is_go);
        }
        if (!opening->count || opening->instructions[opening->count - 1].address != at)
            return;
        const struct movable *last = &opening->instructions[opening->count - 1];
        is_reached = !last->ends_flow && (is_reached || code_bits_has(&map->branched, at));
        at += last->size;
    }
}

bool opening_study(struct opening *opening, const struct planner *planner, const struct function *function,
                   bool keeps_mark)
{
    const struct code_map *map = planner->map;
    uint64_t address = function->address;
    struct bytes code = code_map_region(map, address);
    struct movable mark = {0};
    if (keeps_mark && !(movable_read(planner->decoder, code, address, &mark) && mark.kind == MOVABLE_ENTRY_MARK))
        return false;
    opening->address = address;
    opening->start = address + mark.size;
    opening->limit = address + MIN(code.size, LONGEST_OPENING);
    opening->obstacle = TOO_SHORT;
    opening->count = 0;
    opening->branches.count = 0;
    lower_limit(opening, next_unmovable(planner, address + 1, opening->limit), ENTERED);
    if (code_bits_has(&map->pinned, address))
        lower_limit(opening, address, "its own jump table leads back to its start, which would count as a call");

    /* Most functions have no branch to the bytes that a jump takes, and then nothing else matters. */
    uint64_t end = address + (function->size ? MIN(function->size, code.size) : code.size);
    uint64_t wanted = opening->start + JUMP_SIZE;
    if (code_bits_any(&map->branched, address, wanted)) {
        find_branches(opening, map, end);
        wanted = UINT64_MAX;
    }
    add_instructions(opening, planner, end, wanted);
    return true;
}
