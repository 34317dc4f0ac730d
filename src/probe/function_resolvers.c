/* Finds the functions that an indirect function's resolver can return: those whose address it takes. */
#include "decode/references.h"
#include "probe/function_index.h"

/* Without optimisation, a resolver leaves the choice to a function that it calls. */
enum { DEEPEST_CALL = 2 };

/* The function that starts at an address, without a name. */
static bool function_at(struct function_index *index, uint64_t address, struct function *function)
{
    if (!function_index_code(index, address).size || plt_section_holds(index->file, address))
        return false;
    struct fde fde;
    if (function_index_fde(index, address, &fde) && fde.start == address) {
        *function = (struct function){address, fde.size};
        return true;
    }
    vec_for(symbol, &index->symbols) {
        if (symbol->address == address && code_symbol_is_function(index, symbol)) {
            *function = code_symbol_function(index, symbol);
            return true;
        }
    }
    return false;
}

static uint64_t address_in(struct function_index *index, const struct code_step *step)
{
    if (step->reference == REFERENCE_SLOT)
        return step->flow == FLOW_ONWARD ? plt_table_slot(&index->plt, index->file, step->target).value : 0;
    return step->reference != REFERENCE_CONSTANT || index->file->header.e_type == ET_EXEC ? step->target : 0;
}

static void search(struct function_index *index, struct function within, int depth, function_list *found)
{
    struct bytes code = function_index_code(index, within.address);
    code.size = MIN(code.size, within.size);
    struct code_step step;
    for (uint64_t at = 0; code_step_read(code, within.address, at, &step); at += step.size) {
        uint64_t address = step.reference == REFERENCE_NONE ? 0 : address_in(index, &step);
        struct function function;
        if (!address || address - within.address < within.size || !function_at(index, address, &function))
            continue;
        function.symbol = within.symbol;
        if (step.reference != REFERENCE_CALL && step.reference != REFERENCE_BRANCH)
            vec_push(found, function);
        else if (depth < DEEPEST_CALL)
            search(index, function, depth + 1, found);
    }
}

void function_index_implementations(struct function_index *index, const struct function *resolver, function_list *found)
{
    /* A resolver that takes addresses itself calls others only to learn about the machine. */
    size_t count = found->count;
    search(index, *resolver, DEEPEST_CALL, found);
    if (found->count == count)
        search(index, *resolver, 0, found);
}
