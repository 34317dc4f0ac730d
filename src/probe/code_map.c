#include "probe/code_map.h"

#include "decode/references.h"

#define LARGEST_CODE ((uint64_t)INT32_MAX)
#define BITS_OF(map)                                                                                     \
    {                                                                                                    \
        &(map)->starts, &(map)->cold, &(map)->covered, &(map)->entries, &(map)->complete, &(map)->swept, \
            &(map)->instructions, &(map)->branched, &(map)->pinned, &(map)->padding                      \
    }

void code_map_destroy(struct code_map *map)
{
    if (!map)
        return;
    struct code_bits *all[] = BITS_OF(map);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        code_bits_deinit(all[i]);
    vec_deinit(&map->areas);
    free(map);
}

struct bytes code_map_region(const struct code_map *map, uint64_t address)
{
    struct bytes code = function_index_code(map->index, address);
    uint64_t size = code_map_region_end(map, address) - address;
    return (struct bytes){code.data, MIN(code.size, size)};
}

static void add_area(struct code_map *map, uint64_t address, uint64_t size)
{
    struct bytes code = function_index_code(map->index, address);
    if (size && code.size && address <= INT64_MAX)
        vec_push(&map->areas, (struct address_range){address, address + MIN(size, code.size)});
}

/* A segment of code may also hold constants, which sections tell apart. */
static void find_areas(struct code_map *map)
{
    const struct elf_file *file = map->index->file;
    vec_for(section, &file->sections)
        if (section->sh_flags & SHF_EXECINSTR)
            add_area(map, section->sh_addr, section->sh_size);
    if (map->areas.count)
        return;
    vec_for(segment, &file->segments)
        if (segment_is_code(segment))
            add_area(map, segment->p_vaddr, segment->p_filesz);
}

static void add_extent(struct code_map *map, uint64_t start, uint64_t size)
{
    code_bits_set(&map->starts, start);
    code_bits_set_range(&map->covered, start, start + size);
}

static void add_symbols(struct code_map *map)
{
    vec_for(symbol, &map->index->symbols) {
        /* An assembler's local labels are reached only in ways that the sweep sees. */
        if (symbol->symbol.is_label && symbol->symbol.is_local)
            continue;
        add_extent(map, symbol->address, symbol->size);
        if (symbol->symbol.is_local && symbol_has_suffix(symbol->symbol.name, ".cold"))
            code_bits_set(&map->cold, symbol->address);
    }
}

static void add_fdes(struct code_map *map, const struct cfi_section *section)
{
    struct fde fde;
    for (size_t offset = 0; offset < section->frames.bytes.size; offset = cfi_next_record(section, offset))
        if (fde_read(section, offset, &fde))
            add_extent(map, fde.start, fde.size);
}

static void pin(struct code_map *map, uint64_t address)
{
    if (!code_bits_has(&map->starts, address))
        code_bits_set(&map->pinned, address);
}

static void pin_what_data_points_at(struct code_map *map)
{
    const struct elf_file *file = map->index->file;
    struct elf_symbols symbols = elf_dynamic_symbols(file);
    struct elf_relocations relocations = elf_other_relocations(file);
    for (size_t i = 0; i < relocations.count; i++) {
        struct elf_relocation relocation = elf_relocations_get(&relocations, i);
        if (relocation.addend)
            pin(map, relocation.addend + (relocation.symbol ? elf_symbols_get(&symbols, relocation.symbol).value : 0));
    }
    /* The kernel knows a restartable sequence by its addresses. Nothing is displaced beyond a pin, so one at the start
     * keeps all of it in place. */
    struct cursor sequences = cursor_over(elf_file_section_bytes(file, elf_file_section(file, "__rseq_cs")));
    while (cursor_left(&sequences)) {
        cursor_skip(&sequences, sizeof(uint64_t)); /* version and flags */
        pin(map, cursor_u64(&sequences));
        cursor_skip(&sequences, sizeof(uint64_t)); /* length */
        pin(map, cursor_u64(&sequences));
    }
}

static struct code_map *code_map_create(struct function_index *index, const struct site_request *requests, size_t count)
{
    struct code_map *map = xmalloc(sizeof *map);
    *map = (struct code_map){index, index->symbols.count};
    find_areas(map);
    struct address_range all = {UINT64_MAX, 0};
    vec_for(area, &map->areas)
        all = (struct address_range){MIN(all.start, area->start), MAX(all.end, area->end)};
    if (!map->areas.count || all.end - all.start > LARGEST_CODE) {
        code_map_destroy(map);
        return NULL;
    }
    struct code_bits *bits[] = BITS_OF(map);
    for (size_t i = 0; i < COUNT_OF(bits); i++)
        code_bits_init(bits[i], all.start, all.end - all.start);

    /* What lies between the areas counts as swept. */
    vec_for(area, &map->areas)
        code_bits_set(&map->starts, area->start);
    vec_for(area, &map->areas)
        if (!code_bits_has(&map->starts, area->end))
            code_bits_set(&map->swept, area->end);
    vec_for(area, &map->areas)
        code_bits_set(&map->starts, area->end);
    add_symbols(map);
    add_fdes(map, &index->eh_frame.section);
    add_fdes(map, function_index_debug_frame(index));
    for (size_t i = 0; i < count; i++)
        add_extent(map, requests[i].function.address, requests[i].function.size);
    pin_what_data_points_at(map);
    return map;
}

static bool is_current(const struct code_map *map, const struct site_request *requests, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!code_bits_has(&map->starts, requests[i].function.address))
            return false;
    return map->symbol_count == map->index->symbols.count;
}

static void sweep_source(void *context, uint64_t source, uint64_t target, bool is_branch)
{
    struct code_map *map = context;
    if (likely(!code_bits_has(&map->complete, target)))
        return;
    /* Of the many references to a function's start, only a jump can be its own, from a cold part. */
    if (!code_bits_has(&map->starts, target) || (is_branch && code_bits_has(&map->entries, target)))
        code_map_sweep(map, code_bits_previous(&map->starts, source));
}

static void complete_around(struct code_map *map, uint64_t address)
{
    uint64_t start = address - MIN(address - map->starts.start, MAP_REACH_BEFORE);
    uint64_t end = MIN(address + MAP_REACH_AFTER, map->starts.start + map->starts.size);
    code_bits_set_range(&map->complete, start, end);
    /* A short branch into that comes from a little further still. */
    start -= MIN(start - map->starts.start, MAP_REACH_BEFORE);
    end = MIN(end + MAP_REACH_BEFORE, map->starts.start + map->starts.size);
    for (uint64_t at = code_bits_previous(&map->starts, start); at < end; at = code_map_region_end(map, at))
        code_map_sweep(map, at);
}

const struct code_map *code_map_prepare(struct function_index *index, const struct site_request *requests, size_t count)
{
    function_index_load(index);
    if (!index->map || !is_current(index->map, requests, count)) {
        code_map_destroy(index->map);
        index->map = code_map_create(index, requests, count);
    }
    struct code_map *map = index->map;
    if (!map)
        return NULL;
    bool has_news = false;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = requests[i].function.address;
        if (code_bits_has(&map->starts, address) && !code_bits_has(&map->entries, address)) {
            has_news = true;
            code_bits_set(&map->entries, address);
            complete_around(map, address);
        }
    }
    if (!has_news)
        return map;
    vec_for(area, &map->areas) {
        struct bytes code = {function_index_code(index, area->start).data, area->end - area->start};
        far_references_guess(code, area->start, sweep_source, map);
    }
    return map;
}
