#include "object/dwarf_index.h"

#include "object/die_ranges.h"
#include "object/mapped_pages.h"

enum { ENTRIES_BETWEEN_TRIMS = 1024, UNITS_BETWEEN_TRIMS = 16 };

static uint32_t slot_for(struct dwarf_index *index, Dwarf_Off offset)
{
    uint32_t id = id_map_intern(&index->by_offset, offset, (uint32_t)index->slots.count);
    if (id == index->slots.count)
        vec_push(&index->slots, (struct dwarf_unit_slot){offset});
    return id;
}

/* One unit's part of .debug_aranges, from after its length. */
static void add_listed_unit(struct dwarf_index *index, struct cursor *set, size_t offset_size)
{
    uint64_t version = cursor_unsigned(set, sizeof(uint16_t));
    Dwarf_Off offset = cursor_unsigned(set, offset_size);
    size_t address_size = cursor_u8(set);
    size_t segment_size = cursor_u8(set);
    Dwarf_Off next;
    size_t header_size;
    if (version != 2 || segment_size || (address_size != sizeof(uint32_t) && address_size != sizeof(uint64_t)) ||
        dwarf_nextcu(index->dwarf, offset, &next, &header_size, NULL, NULL, NULL) != 0)
        return;

    /* The pairs are aligned to their size, counting from the start of the length. */
    size_t length_size = offset_size == sizeof(uint32_t) ? offset_size : sizeof(uint32_t) + offset_size;
    cursor_skip(set, -(length_size + set->position) % (2 * address_size));
    while (cursor_left(set) >= 2 * address_size) {
        uint64_t start = cursor_unsigned(set, address_size);
        uint64_t size = cursor_unsigned(set, address_size);
        if (size && start >= index->lowest_code)
            range_index_add(&index->by_address, start, size, slot_for(index, offset + header_size));
    }
}

/* libdw's reader of this section sets up every unit on the way, which takes longer than all of a short run's lookups.
 */
void dwarf_index_init(struct dwarf_index *index, Dwarf *dwarf, struct bytes aranges, uint64_t lowest_code,
                      struct split_finder *splits)
{
    *index = (struct dwarf_index){dwarf, lowest_code, splits};
    for (struct cursor cursor = cursor_over(aranges); cursor_left(&cursor);) {
        uint64_t length = cursor_u32(&cursor);
        bool is_wide = length == UINT32_MAX;
        struct cursor set = cursor_over(cursor_bytes(&cursor, is_wide ? cursor_u64(&cursor) : length));
        add_listed_unit(index, &set, is_wide ? sizeof(uint64_t) : sizeof(uint32_t));
        if (index->slots.count % UNITS_BETWEEN_TRIMS == 0)
            mapped_pages_trim();
    }
    range_index_sort(&index->by_address);
}

/* libdw finds a unit by reading the headers of all before it, which is better done in steps. */
static void read_headers_up_to(struct dwarf_index *index, Dwarf_Off offset)
{
    Dwarf_Die root;
    while (index->read_up_to < offset &&
           dwarf_get_units(index->dwarf, index->last_read, &index->last_read, NULL, NULL, &root, NULL) == 0) {
        index->read_up_to = root.addr ? dwarf_dieoffset(&root) : index->read_up_to;
        mapped_pages_trim();
    }
}

static void add_unlisted_units(struct dwarf_index *index)
{
    index->has_all_units = true;
    Dwarf_Off offset = 0;
    size_t header_size;
    for (Dwarf_Off next; dwarf_nextcu(index->dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0;
         offset = next) {
        Dwarf_Die die;
        if (id_map_get(&index->by_offset, offset + header_size) == ID_NONE &&
            dwarf_offdie(index->dwarf, offset + header_size, &die) &&
            die_ranges_index(die_ranges_of(&die, NULL), index->lowest_code, &index->by_address,
                             (uint32_t)index->slots.count))
            slot_for(index, offset + header_size);
        mapped_pages_trim();
    }
    range_index_sort(&index->by_address);
}

static void unit_destroy(struct dwarf_unit *unit)
{
    if (!unit)
        return;
    vec_deinit(&unit->functions);
    range_index_deinit(&unit->by_address);
    id_map_deinit(&unit->by_origin);
    split_unit_destroy(unit->split);
    free(unit);
}

void dwarf_index_forget(struct dwarf_index *index)
{
    vec_for(slot, &index->slots)
        unit_destroy(TAKE(slot->unit));
    index->memory = 0;
}

void dwarf_index_deinit(struct dwarf_index *index)
{
    dwarf_index_forget(index);
    vec_deinit(&index->slots);
    id_map_deinit(&index->by_offset);
    range_index_deinit(&index->by_address);
}

static void add_function(struct dwarf_unit *unit, Dwarf_Die *die)
{
    uint32_t id = (uint32_t)unit->functions.count;
    uint64_t start = die_ranges_index(die_ranges_of(die, unit->split), unit->lowest_code, &unit->by_address, id);
    if (!start)
        return;
    Dwarf_Die origin = die_origin(*die);
    id_map_intern(&unit->by_origin, die_key(&origin), id);
    vec_push(&unit->functions, (struct dwarf_function){die->addr, start});
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_lexical_block ||
           tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

struct walk {
    struct dwarf_unit *unit;
    uintptr_t furthest;
    uint64_t entries;
};

// NOLINTNEXTLINE(misc-no-recursion): bounded by DWARF_MAX_DEPTH
static void index_functions(struct walk *walk, Dwarf_Die *parent, int depth)
{
    die_for_children(die, parent) {
        if (!die_advances(&die, &walk->furthest))
            return;
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges)))
            add_function(walk->unit, &die);
        if (++walk->entries % ENTRIES_BETWEEN_TRIMS == 0)
            mapped_pages_trim();
        if (may_hold_functions(tag) && depth < DWARF_MAX_DEPTH)
            index_functions(walk, &die, depth + 1);
    }
}

static struct dwarf_unit *unit_create(struct dwarf_index *index, Dwarf_Off offset)
{
    Dwarf_Die die;
    read_headers_up_to(index, offset);
    if (!dwarf_offdie(index->dwarf, offset, &die))
        return NULL;
    struct dwarf_unit *unit = xmalloc(sizeof *unit);
    *unit = (struct dwarf_unit){die, split_unit_open(index->splits, &die), index->lowest_code};
    Dwarf_Die *root = unit->split ? &unit->split->root : &die;
    unit->language = dwarf_srclang(root);
    index_functions(&(struct walk){unit}, root, 0);
    range_index_sort(&unit->by_address);
    index->memory += unit->functions.capacity * sizeof(struct dwarf_function) + range_index_memory(&unit->by_address) +
                     unit->by_origin.capacity * sizeof(struct id_map_slot) +
                     (unit->split ? split_unit_memory(unit->split) : 0);
    return unit;
}

const struct dwarf_unit *dwarf_index_unit(struct dwarf_index *index, uint64_t address)
{
    if (!index->has_all_units && !range_index_find(&index->by_address, address))
        add_unlisted_units(index);
    const struct range *range = range_index_find(&index->by_address, address);
    if (!range)
        return NULL;
    struct dwarf_unit_slot *slot = &index->slots.items[range->id];
    if (!slot->unit)
        slot->unit = unit_create(index, slot->offset);
    return slot->unit;
}

bool dwarf_unit_function(const struct dwarf_unit *unit, uint64_t address, Dwarf_Die *function)
{
    const struct range *range = range_index_find(&unit->by_address, address);
    Dwarf_CU *owner = unit->split ? unit->split->root.cu : unit->die.cu;
    if (range)
        *function = (Dwarf_Die){.addr = unit->functions.items[range->id].entry, .cu = owner};
    return range;
}

const struct dwarf_function *dwarf_unit_copy_of(const struct dwarf_unit *unit, const Dwarf_Die *origin)
{
    uint32_t id = id_map_get(&unit->by_origin, die_key(origin));
    return id == ID_NONE ? NULL : &unit->functions.items[id];
}
