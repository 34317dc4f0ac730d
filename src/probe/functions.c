#include "object/demangle.h"
#include "probe/function_index.h"
#include "util/pattern.h"

void function_index_match(struct function_index *index, const char *pattern, bool is_program, function_list *found)
{
    function_index_load_all(index);
    SCOPED(id_map_deinit) struct id_map seen = {0};
    vec_for(symbol, &index->symbols) {
        if (!code_symbol_is_function(index, symbol) || symbol->symbol.is_indirect)
            continue;
        struct function function = code_symbol_function(index, symbol);
        SCOPED_FREE char *name = function_display_name(&function);
        if (pattern_matches_function(pattern, name, index->path, is_program) &&
            id_map_intern(&seen, function.address, (uint32_t)found->count) == found->count)
            vec_push(found, function);
    }
}

bool function_index_find(struct function_index *index, const char *symbol, struct function *function)
{
    function_index_load(index);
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
    return buffer_take_text(&name);
}

const char *function_return_obstacle(struct function_index *index, const struct function *function)
{
    static const char *const words[] = {"setjmp", "vfork", "context", "dlopen", "dlsym", "_Unwind_", "_dl_runtime_"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(function->symbol, words[i]))
            return "it uses its return address";
    if (function->address == index->file->header.e_entry)
        return "it is not entered by a call";
    return function_index_is_go(index, function->address) ? "Go moves its stacks" : NULL;
}
