#include "object/symbol_table.h"

#include <xxhash.h>

#include "object/demangle.h"
#include "object/mapped_pages.h"

/* glibc's prefix for the names by which it calls its own functions. */
#define INTERNAL_PREFIX "__GI_"
#define LONGEST_SIZELESS_SYMBOL MIB
enum { SYMBOLS_BETWEEN_TRIMS = 256 };

void symbol_table_deinit(struct symbol_table *table)
{
    vec_deinit(&table->symbols);
    range_index_deinit(&table->sized);
    range_index_deinit(&table->sizeless);
    id_map_deinit(&table->by_inner_name);
}

void symbol_table_add(struct symbol_table *table, struct symbol symbol, uint64_t address, uint64_t size)
{
    range_index_add(&table->sized, address, size, (uint32_t)table->symbols.count);
    vec_push(&table->symbols, symbol);
}

static bool is_code(const struct elf_file *object, uint64_t address)
{
    vec_for(segment, &object->segments)
        if (segment_is_code(segment) && address - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

static bool may_name_code(const struct elf_symbol *symbol)
{
    if (symbol->section == SHN_UNDEF || symbol->section == SHN_ABS)
        return false;
    /* "$x" and the like mark a kind of contents, and ".L" an assembler's own label. */
    if (symbol->type == STT_NOTYPE)
        return symbol->name[0] != '$' && symbol->name[0] != '.';
    return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
}

void symbol_table_add_elf(struct symbol_table *table, struct elf_symbols symbols, const struct elf_file *object,
                          uint64_t bias)
{
    vec_reserve(&table->symbols, table->symbols.count + symbols.count);
    vec_reserve(&table->sized.ranges, table->symbols.count + symbols.count);
    for (size_t i = 0; i < symbols.count; i++) {
        if (i % SYMBOLS_BETWEEN_TRIMS == 0)
            mapped_pages_trim();
        struct elf_symbol entry = elf_symbols_get(&symbols, i);
        if (!may_name_code(&entry) || !is_code(object, entry.value + bias))
            continue;
        struct symbol symbol = symbol_from_elf(&entry);
        symbol_table_add(table, symbol, entry.value + bias, entry.size);
    }
}

static bool has_internal_prefix(struct bytes stem)
{
    return stem.size > strlen(INTERNAL_PREFIX) && memcmp(stem.data, INTERNAL_PREFIX, strlen(INTERNAL_PREFIX)) == 0;
}

/* What counts most comes first. */
uint64_t symbol_obscurity(const struct symbol *symbol)
{
    struct bytes stem = symbol_stem(symbol->name);
    const char *version = strchr(symbol->name, '@');
    size_t underscores = strspn(symbol->name, "_");
    const size_t faults[] = {
        stem.size == 0,
        symbol->is_label,
        !symbol->is_indirect,
        symbol->is_local,
        has_internal_prefix(stem),
        MIN(underscores, 3),
        symbol->is_old_version || (version && version[1] != '@'),
        symbol->is_weak,
    };
    uint64_t rank = 0;
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        rank = rank << 2 | faults[i];
    return rank << 32 | (uint32_t)stem.size;
}

static uint32_t choose_alias(const struct symbol_table *table, const struct range *aliases, size_t count)
{
    const struct symbol *symbols = table->symbols.items;
    uint32_t best = aliases[0].id;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        const struct symbol *symbol = &symbols[aliases[i].id];
        uint64_t rank = symbol_obscurity(symbol);
        if (rank < least || (rank == least && strcmp(symbol->name, symbols[best].name) < 0)) {
            best = aliases[i].id;
            least = rank;
        }
    }
    return best;
}

/* Other aliases keep their own names where they are inlined: they may be distinct functions that were folded. */
static bool is_inner_name(struct bytes stem)
{
    return stem.size && stem.data[0] == '_' && !is_mangled(stem);
}

static void remember_inner_names(struct symbol_table *table, const struct range *aliases, size_t count, uint32_t chosen)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = table->symbols.items[aliases[i].id].name;
        struct bytes stem = symbol_stem(name);
        /* A versioned name may stand for other code in its other versions. */
        if (aliases[i].id != chosen && is_inner_name(stem) && name[stem.size] == '\0')
            id_map_set(&table->by_inner_name, XXH3_64bits(stem.data, stem.size), chosen);
    }
}

void symbol_table_finish(struct symbol_table *table)
{
    range_index_sort(&table->sized);
    struct range *ranges = table->sized.ranges.items;
    size_t count = table->sized.ranges.count;
    size_t kept = 0;
    for (size_t first = 0, next = 0; first < count; first = next) {
        if (first % SYMBOLS_BETWEEN_TRIMS == 0)
            mapped_pages_trim();
        struct range merged = ranges[first];
        for (; next < count && ranges[next].start == merged.start; next++)
            merged.size = MAX(merged.size, ranges[next].size);
        if (next - first > 1) {
            merged.id = choose_alias(table, &ranges[first], next - first);
            remember_inner_names(table, &ranges[first], next - first, merged.id);
        }
        uint64_t gap = next < count ? ranges[next].start - merged.start : UINT64_MAX;
        if (merged.size)
            ranges[kept++] = merged;
        else
            range_index_add(&table->sizeless, merged.start, MIN(gap, LONGEST_SIZELESS_SYMBOL), merged.id);
    }
    table->sized.ranges.count = kept;
    range_index_sort(&table->sized);
    range_index_sort(&table->sizeless);
}

struct symbol_match symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    const struct range *range = range_index_find(&table->sized, address);
    bool is_sized = range;
    if (!range) {
        range = range_index_find(&table->sizeless, address);
        /* A label within a function ends with it. */
        if (range && range_index_find(&table->sized, range->start))
            range = NULL;
    }
    if (!range || !*table->symbols.items[range->id].name)
        return (struct symbol_match){0};
    return (struct symbol_match){&table->symbols.items[range->id], range->start, is_sized};
}

void symbol_table_display_name(const struct symbol_table *table, const char *linkage_name, struct buffer *name)
{
    struct bytes stem = symbol_stem(linkage_name);
    uint32_t chosen =
        is_inner_name(stem) ? id_map_get(&table->by_inner_name, XXH3_64bits(stem.data, stem.size)) : ID_NONE;
    if (chosen != ID_NONE)
        stem = symbol_stem(table->symbols.items[chosen].name);
    if (has_internal_prefix(stem))
        stem = (struct bytes){stem.data + strlen(INTERNAL_PREFIX), stem.size - strlen(INTERNAL_PREFIX)};
    demangle(stem, name);
}

size_t symbol_table_memory(const struct symbol_table *table)
{
    return table->symbols.capacity * sizeof(struct symbol) + range_index_memory(&table->sized) +
           range_index_memory(&table->sizeless) + table->by_inner_name.capacity * sizeof(struct id_map_slot);
}
