#include "object/die_ranges.h"

/* In DWARF 5, a list's number leads to its offset through a table that follows the section's header. */
static void seek_numbered_list(struct cursor *section, uint64_t number, uint8_t offset_size)
{
    uint64_t table = offset_size == 8 ? 20 : 12;
    cursor_seek(section, table + number * offset_size);
    cursor_seek(section, table + cursor_unsigned(section, offset_size));
}

struct die_ranges die_ranges_of(Dwarf_Die *die, const struct split_unit *split)
{
    struct die_ranges ranges = {.die = die};
    Dwarf_Attribute attribute;
    uint8_t offset_size;
    if (!split || !dwarf_attr(die, DW_AT_ranges, &attribute) ||
        dwarf_cu_info(die->cu, &ranges.version, NULL, NULL, NULL, NULL, &ranges.address_size, &offset_size) != 0)
        return ranges;
    ranges.split = split;
    ranges.base = split->base_address;
    ranges.list = cursor_over(split->dwarf.sections[ranges.version >= 5 ? DWARF_RNGLISTS : DWARF_RANGES].bytes);

    struct cursor value = cursor_over(split->dwarf.sections[DWARF_INFO].bytes);
    cursor_seek(&value, (uintptr_t)attribute.valp - (uintptr_t)value.data);
    if (attribute.form == DW_FORM_rnglistx)
        seek_numbered_list(&ranges.list, cursor_varint(&value), offset_size);
    else
        cursor_seek(&ranges.list, cursor_unsigned(&value, offset_size));
    return ranges;
}

static uint64_t read_address(struct die_ranges *ranges, bool is_number)
{
    if (!is_number)
        return cursor_unsigned(&ranges->list, ranges->address_size);
    struct cursor table = cursor_over(ranges->split->dwarf.sections[DWARF_ADDR].bytes);
    cursor_seek(&table, cursor_varint(&ranges->list) * ranges->address_size);
    return cursor_unsigned(&table, ranges->address_size);
}

static bool next_of_dwarf_4(struct die_ranges *ranges)
{
    for (;;) {
        uint64_t first = read_address(ranges, false);
        uint64_t second = read_address(ranges, false);
        if (first != (ranges->address_size == 4 ? UINT32_MAX : UINT64_MAX)) {
            ranges->start = ranges->base + first;
            ranges->end = ranges->base + second;
            return (first || second) && !ranges->list.failed;
        }
        ranges->base = second;
    }
}

static bool next_of_dwarf_5(struct die_ranges *ranges)
{
    struct cursor *list = &ranges->list;
    uint8_t kind;
    while ((kind = cursor_u8(list)) == DW_RLE_base_addressx || kind == DW_RLE_base_address)
        ranges->base = read_address(ranges, kind == DW_RLE_base_addressx);
    if (kind == DW_RLE_offset_pair) {
        ranges->start = ranges->base + cursor_varint(list);
        ranges->end = ranges->base + cursor_varint(list);
    } else if (kind == DW_RLE_startx_length || kind == DW_RLE_start_length) {
        ranges->start = read_address(ranges, kind == DW_RLE_startx_length);
        ranges->end = ranges->start + cursor_varint(list);
    } else if (kind == DW_RLE_startx_endx || kind == DW_RLE_start_end) {
        ranges->start = read_address(ranges, kind == DW_RLE_startx_endx);
        ranges->end = read_address(ranges, kind == DW_RLE_startx_endx);
    } else {
        return false;
    }
    return !list->failed;
}

static bool next_range(struct die_ranges *ranges)
{
    if (ranges->split)
        return ranges->version >= 5 ? next_of_dwarf_5(ranges) : next_of_dwarf_4(ranges);
    ranges->next = dwarf_ranges(ranges->die, ranges->next, &ranges->base, &ranges->start, &ranges->end);
    return ranges->next > 0;
}

uint64_t die_ranges_index(struct die_ranges ranges, uint64_t lowest_code, struct range_index *index, uint32_t id)
{
    uint64_t first = 0;
    while (next_range(&ranges)) {
        if (ranges.start >= lowest_code && ranges.end > ranges.start) {
            range_index_add(index, ranges.start, ranges.end - ranges.start, id);
            first = first ? first : ranges.start;
        }
    }
    return first;
}
