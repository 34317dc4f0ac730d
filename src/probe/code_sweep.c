#include "decode/references.h"
#include "probe/code_map.h"

/* A table's length is unknown. It ends at the first entry that cannot be one, or after this many that lead elsewhere.
 */
enum { MOST_FOREIGN_ENTRIES = 2048 };
/* How many of a function's labels are tried as the base of a table. */
enum { MOST_LABELS = 8 };

struct sweep {
    struct code_map *map;
    uint64_t start;
    uint64_t size;
    bool is_fixed; /* the object is linked for one address, so constants may be addresses */
    bool has_computed_jump;
    address_list data; /* what it takes the address of outside itself, and so may be tables */
    uint64_t labels[MOST_LABELS];
    size_t label_count;
};

struct table {
    uint64_t address;
    uint64_t base;
    size_t entry_size;
};

static bool is_own(const struct sweep *sweep, uint64_t address)
{
    return address - sweep->start < sweep->size;
}

static void note_address(struct sweep *sweep, uint64_t address, bool is_certain)
{
    struct code_map *map = sweep->map;
    if (!is_own(sweep, address))
        vec_push(&sweep->data, address);
    else if (sweep->label_count < MOST_LABELS)
        sweep->labels[sweep->label_count++] = address;
    if ((is_certain || is_own(sweep, address)) && !code_bits_has(&map->starts, address))
        code_bits_set(&map->pinned, address);
}

static void note_reference(struct sweep *sweep, const struct code_step *step)
{
    struct code_map *map = sweep->map;
    bool is_branch = step->reference == REFERENCE_BRANCH;
    if (is_branch)
        code_bits_set(&map->branched, step->target);
    if (step->reference == REFERENCE_CALL || (is_branch && !is_own(sweep, step->target))) {
        if (!code_bits_has(&map->starts, step->target))
            code_bits_set(&map->pinned, step->target);
    } else if (step->reference == REFERENCE_ADDRESS || (step->reference == REFERENCE_CONSTANT && sweep->is_fixed)) {
        note_address(sweep, step->target, step->reference == REFERENCE_ADDRESS);
    }
}

static void pin_table(struct sweep *sweep, struct table table)
{
    struct code_map *map = sweep->map;
    struct cursor entries = cursor_over(elf_file_bytes_at(map->index->file, table.address));
    bool has_start = false;
    bool has_interior = false;
    for (size_t foreign = 0; foreign < MOST_FOREIGN_ENTRIES;) {
        uint64_t entry =
            table.entry_size == sizeof(int32_t) ? (uint64_t)(int32_t)cursor_u32(&entries) : cursor_u64(&entries);
        uint64_t target = table.base + entry;
        if (entries.failed || target - map->starts.start >= map->starts.size)
            break;
        if (!is_own(sweep, target)) {
            foreign++;
        } else if (!code_bits_has(&map->instructions, target)) {
            break;
        } else if (target == sweep->start) {
            has_start = true;
        } else {
            has_interior = true;
            code_bits_set(&map->pinned, target);
        }
    }
    /* Else it is a table of functions. One that counts from a label is not trusted that far. */
    if (has_start && has_interior && !is_own(sweep, table.base))
        code_bits_set(&map->pinned, sweep->start);
}

/* Entries are addresses, or distances from the table or from a label. */
static void pin_tables(struct sweep *sweep)
{
    vec_for(address, &sweep->data) {
        pin_table(sweep, (struct table){*address, 0, sizeof(uint64_t)});
        pin_table(sweep, (struct table){*address, *address, sizeof(int32_t)});
        for (size_t i = 0; i < sweep->label_count; i++)
            pin_table(sweep, (struct table){*address, sweep->labels[i], sizeof(int32_t)});
    }
}

/* Within a function, a nop may be where an exception lands. */
static bool is_filler(const struct code_map *map, const struct code_step *step, uint64_t address)
{
    return step->flow == FLOW_BREAKPOINT || (step->flow == FLOW_NOP && !code_bits_has(&map->covered, address));
}

void code_map_sweep(struct code_map *map, uint64_t start)
{
    if (code_bits_has(&map->swept, start))
        return;
    code_bits_set(&map->swept, start);
    struct bytes code = code_map_region(map, start);
    struct sweep sweep = {map, start, code.size, map->index->file->header.e_type == ET_EXEC};
    uint64_t padding = code.size; /* where it starts, if only fillers follow */
    struct code_step step;
    for (uint64_t at = 0; at < code.size; at += step.size) {
        if (!code_step_read(code, start, at, &step)) {
            step = (struct code_step){.size = 1};
            padding = code.size;
            continue;
        }
        code_bits_set(&map->instructions, start + at);
        if (step.reference != REFERENCE_NONE)
            note_reference(&sweep, &step);
        sweep.has_computed_jump |= step.flow == FLOW_COMPUTED;
        if (step.flow >= FLOW_END)
            padding = at + step.size;
        else if (!is_filler(map, &step, start + at))
            padding = code.size;
    }
    code_bits_set_range(&map->padding, start + padding, start + code.size);
    if (sweep.has_computed_jump)
        pin_tables(&sweep);
    vec_deinit(&sweep.data);
}
