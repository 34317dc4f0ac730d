/* Tells which functions must keep their return address. */
#include <fnmatch.h>

#include "decode/references.h"
#include "decode/return_address.h"
#include "object/demangle.h"
#include "probe/function_index.h"

enum { DEEPEST_TAIL_CALL = 4 };

struct obstacle {
    const char *names; /* globs, without leading underscores, each after a space */
    const char *clause;
    const char *after_tail_call; /* NULL if a function that ends by jumping to it is none the worse */
};

static const struct obstacle OBSTACLES[] = {
    {" setjmp sigsetjmp savectx vfork libc_vfork getcontext", "it returns twice",
     "it ends in a function that returns twice"},
    {" setcontext swapcontext makecontext start_context push___start_context jump_fcontext ontop_fcontext",
     "it switches stacks", "it ends in a function that switches stacks"},
    {" dlopen dlmopen dlsym dlvsym dl_iterate_phdr libc_dlopen_mode",
     "it finds the calling library by its return address",
     "it ends in a function that finds the calling library by its return address"},
    {" Unwind_* uw_init_context* uw_install_context* unw_getcontext unw_resume U*_getcontext* U*_setcontext U*_resume "
     "libunwind_Registers_*",
     "it is part of the unwinder"},
    {" dl_runtime_* dl_tlsdesc_* morestack* fentry__ mcount mcount_internal", "it is not called as functions are"},
    {" x86_indirect_thunk* x86_return_thunk llvm_retpoline_* x86.get_pc_thunk.*",
     "it is a thunk that uses its return address"},
    {" restore_rt restore dl_start_user", "it is not entered by a call"},
};

static bool is_listed(const char *names, const char *name, size_t length)
{
    for (const char *glob = names; (glob = strchr(glob, ' '));) {
        glob++;
        if (*glob != *name)
            continue;
        SCOPED_FREE char *pattern = xmemdup(glob, strcspn(glob, " "));
        SCOPED_FREE char *text = xmemdup(name, length);
        if (fnmatch(pattern, text, 0) == 0)
            return true;
    }
    return false;
}

static uint32_t obstacle_named(const char *symbol)
{
    struct bytes stem = symbol_stem(symbol);
    size_t skipped = strncmp(symbol, "__GI_", strlen("__GI_")) == 0 ? strlen("__GI_") : 0;
    skipped += strspn(symbol + skipped, "_");
    for (uint32_t i = 0; i < COUNT_OF(OBSTACLES) && skipped < stem.size && !is_mangled(stem); i++)
        if (is_listed(OBSTACLES[i].names, symbol + skipped, stem.size - skipped))
            return i;
    return ID_NONE;
}

/* By any of the function's names. */
static uint32_t obstacle_at(struct function_index *index, uint64_t address)
{
    for (; index->obstacles_known < index->symbols.count; index->obstacles_known++) {
        const struct code_symbol *symbol = &index->symbols.items[index->obstacles_known];
        uint32_t id = obstacle_named(symbol->symbol.name);
        if (id != ID_NONE)
            id_map_set(&index->obstacles, symbol->address, id);
    }
    return id_map_get(&index->obstacles, address);
}

static const char *obstacle_in_tail_calls(struct function_index *index, uint64_t address, uint64_t size, int depth);

static const char *obstacle_after_jump(struct function_index *index, const struct code_step *jump, int depth)
{
    uint64_t slot = jump->target;
    bool has_slot = jump->reference == REFERENCE_SLOT || stub_slot(function_index_code(index, slot), slot, &slot);
    uint32_t id = has_slot ? obstacle_named(plt_table_slot(&index->plt, index->file, slot).name)
                           : obstacle_at(index, jump->target);
    if (id != ID_NONE)
        return OBSTACLES[id].after_tail_call;
    struct fde fde;
    if (has_slot || depth == DEEPEST_TAIL_CALL || !function_index_fde(index, jump->target, &fde) ||
        fde.start != jump->target)
        return NULL;
    return obstacle_in_tail_calls(index, fde.start, fde.size, depth + 1);
}

/* A function that is jumped to has the return address of the one that jumped. */
static const char *obstacle_in_tail_calls(struct function_index *index, uint64_t address, uint64_t size, int depth)
{
    if (id_map_get(&index->plain_endings, address) != ID_NONE)
        return NULL;
    id_map_set(&index->plain_endings, address, 0);
    struct bytes code = function_index_code(index, address);
    code.size = MIN(code.size, size);
    struct code_step step;
    for (uint64_t at = 0; code_step_read(code, address, at, &step); at += step.size) {
        bool leaves = step.reference == REFERENCE_BRANCH ? step.target - address >= size
                                                         : step.reference == REFERENCE_SLOT && step.flow == FLOW_END;
        const char *obstacle = leaves ? obstacle_after_jump(index, &step, depth) : NULL;
        if (obstacle) {
            id_map_remove(&index->plain_endings, address);
            return obstacle;
        }
    }
    return NULL;
}

const char *function_return_obstacle(struct function_index *index, const struct function *function)
{
    function_index_load(index);
    if (function_index_is_go(index, function->address))
        return "it is Go code, whose stacks move";
    uint32_t id = obstacle_at(index, function->address);
    if (id != ID_NONE)
        return OBSTACLES[id].clause;
    /* Older linkers give a library the start of its code as an entry point. */
    bool is_runnable = index->file->header.e_type == ET_EXEC || elf_file_segment(index->file, PT_INTERP) ||
                       !elf_dynamic_has(index->file, DT_NEEDED);
    if ((function->address == index->file->header.e_entry && is_runnable) ||
        function_index_entry_state(index, function->address) != ENTRY_STATE_CALLED)
        return "it is not entered by a call";
    struct bytes code = function_index_code(index, function->address);
    if (uses_return_address((struct bytes){code.data, function->size ? MIN(code.size, function->size) : code.size}))
        return "it uses its return address";
    return obstacle_in_tail_calls(index, function->address, function->size, 0);
}
