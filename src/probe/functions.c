#include <inttypes.h>

#include "object/demangle.h"
#include "os/file.h"
#include "probe/function_index.h"
#include "probe/function_pattern.h"
#include "util/pattern.h"

#define PART_SUFFIX ".part."

/* Gathers functions, each under the best known of the names that matched. */
struct selection {
    function_list *found;
    size_t first;
    struct id_map by_address;
    VEC(struct symbol) symbols;
};

static void select_function(struct selection *selection, struct function function, const struct symbol *symbol)
{
    uint32_t id = id_map_intern(&selection->by_address, function.address, (uint32_t)selection->symbols.count);
    if (id == selection->symbols.count) {
        vec_push(&selection->symbols, *symbol);
        vec_push(selection->found, function);
        return;
    }
    struct function *earlier = &selection->found->items[selection->first + id];
    earlier->size = MAX(earlier->size, function.size);
    if (symbol_obscurity(symbol) < symbol_obscurity(&selection->symbols.items[id])) {
        selection->symbols.items[id] = *symbol;
        earlier->symbol = function.symbol;
    }
}

static void select_symbol(struct selection *selection, struct function_index *index, const struct code_symbol *symbol)
{
    struct function function = code_symbol_function(index, symbol);
    if (!symbol->symbol.is_indirect) {
        select_function(selection, function, &symbol->symbol);
        return;
    }
    SCOPED_VEC function_list implementations = {0};
    function_index_implementations(index, &function, &implementations);
    vec_for(implementation, &implementations)
        select_function(selection, *implementation, &symbol->symbol);
}

static bool is_cold_part(const struct function_index *index, uint64_t address)
{
    vec_for(symbol, &index->symbols)
        if (symbol->address == address && symbol_has_suffix(symbol->symbol.name, ".cold"))
            return true;
    return false;
}

/* False unless the pattern is "OBJECT+0xSTART". */
static bool match_place(struct function_index *index, const char *pattern, function_list *found)
{
    const char *plus = strrchr(pattern, '+');
    if (!plus || strncmp(plus, "+0x", 3) != 0 || !plus[3] || plus[3 + strspn(plus + 3, "0123456789abcdefABCDEF")])
        return false;
    SCOPED_FREE char *object = xmemdup(pattern, (size_t)(plus - pattern));
    if (!pattern_matches_object(object, index->path))
        return true;
    function_index_load_all(index);
    uint64_t address = strtoull(plus + 3, NULL, 16);
    struct fde fde;
    if (function_index_code(index, address).size && function_index_fde(index, address, &fde) && fde.start == address &&
        function_index_entry_state(index, address) != ENTRY_STATE_IN_FRAME && !is_cold_part(index, address) &&
        !plt_section_holds(index->file, address)) {
        SCOPED_FREE char *name = xformat("%s+0x%" PRIx64, path_base_name(index->path), address);
        vec_push(found, (struct function){address, fde.size, arena_copy(&index->names, text_bytes(name))});
    }
    return true;
}

static bool matches(const struct function_pattern *pattern, const char *symbol)
{
    if (pattern->matches_all || strcmp(symbol, pattern->name) == 0)
        return true;
    if (!function_pattern_may_match(pattern, symbol))
        return false;
    /* A part runs for only some of its function's calls, which have been counted already. */
    if (!pattern->is_glob && symbol_has_suffix(symbol, PART_SUFFIX) && !strstr(pattern->name, PART_SUFFIX))
        return false;
    SCOPED_FREE char *name = function_display_name(&(struct function){.symbol = symbol});
    return pattern_matches_function(pattern->name, name, "", pattern->is_glob);
}

void function_index_match(struct function_index *index, const char *pattern, bool is_program, function_list *found)
{
    SCOPED(function_pattern_deinit) struct function_pattern parsed = {0};
    if (match_place(index, pattern, found) || !function_pattern_init(&parsed, pattern, index->path, is_program))
        return;
    function_index_load_all(index);
    struct selection selection = {found, found->count};
    vec_for(symbol, &index->symbols)
        if (matches(&parsed, symbol->symbol.name) && code_symbol_is_function(index, symbol))
            select_symbol(&selection, index, symbol);
    id_map_deinit(&selection.by_address);
    vec_deinit(&selection.symbols);
}

bool function_index_has_go(struct function_index *index)
{
    function_index_load(index);
    return index->go.function_count;
}

static size_t hash_of_prefix(const char *name)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < 12 && name[i]; i++)
        hash = hash * 131 + (uint8_t)name[i];
    return hash * UINT64_C(0x9e3779b97f4a7c15) >> (64 - NAME_FILTER_BITS);
}

/* Collectors ask every object for hundreds of names, and nearly all in vain. */
static bool may_have_name(struct function_index *index, const char *name)
{
    for (; index->names_filtered < index->symbols.count; index->names_filtered++) {
        size_t hash = hash_of_prefix(index->symbols.items[index->names_filtered].symbol.name);
        index->name_filter[hash / 8] |= 1U << hash % 8;
    }
    size_t hash = hash_of_prefix(name);
    return index->name_filter[hash / 8] >> hash % 8 & 1;
}

bool function_index_find(struct function_index *index, const char *symbol, struct function *function)
{
    function_index_load(index);
    if (!may_have_name(index, symbol))
        return false;
    const struct code_symbol *best = NULL;
    vec_for(candidate, &index->symbols)
        if (strcmp(candidate->symbol.name, symbol) == 0 && !candidate->symbol.is_indirect &&
            code_symbol_is_function(index, candidate) &&
            (!best || symbol_obscurity(&candidate->symbol) < symbol_obscurity(&best->symbol)))
            best = candidate;
    if (best)
        *function = code_symbol_function(index, best);
    return best;
}

char *function_display_name(const struct function *function)
{
    struct buffer name = {0};
    symbol_table_display_name(&(struct symbol_table){0}, function->symbol, &name);
    const char *part = strstr(function->symbol + symbol_stem(function->symbol).size, PART_SUFFIX);
    if (part)
        buffer_append(&name, part, strlen(PART_SUFFIX) + strspn(part + strlen(PART_SUFFIX), "0123456789"));
    return buffer_take_text(&name);
}
