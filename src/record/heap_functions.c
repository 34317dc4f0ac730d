#include "record/heap_functions.h"

#include "wire/heap.h"

struct allocator_function {
    const char *symbol;
    enum heap_form form;
};

/* tcmalloc's tc_ names, and glibc's __libc_ ones, are aliases of these. */
static const struct allocator_function C_FUNCTIONS[] = {
    {"malloc", HEAP_MALLOC},
    {"calloc", HEAP_CALLOC},
    {"realloc", HEAP_REALLOC},
    {"reallocarray", HEAP_REALLOCARRAY},
    {"memalign", HEAP_MEMALIGN},
    {"aligned_alloc", HEAP_MEMALIGN},
    {"posix_memalign", HEAP_POSIX_MEMALIGN},
    {"valloc", HEAP_MALLOC},
    {"pvalloc", HEAP_MALLOC},
    {"free", HEAP_FREE},
    {"free_sized", HEAP_FREE},
    {"free_aligned_sized", HEAP_FREE},
    {"mmap", HEAP_MMAP},
    {"mmap64", HEAP_MMAP},
    {"tc_malloc_skip_new_handler", HEAP_MALLOC},
    {"tc_free_sized", HEAP_FREE},
/* jemalloc's, also with the prefixes that programs and Rust crates build it with. */
#define JEMALLOC_OWN(prefix)                                                                             \
    {prefix "mallocx", HEAP_MALLOC}, {prefix "rallocx", HEAP_REALLOC}, {prefix "xallocx", HEAP_XALLOCX}, \
        {prefix "dallocx", HEAP_FREE},                                                                   \
    {                                                                                                    \
        prefix "sdallocx", HEAP_FREE                                                                     \
    }
#define JEMALLOC(prefix)                                                                    \
    JEMALLOC_OWN(prefix), {prefix "malloc", HEAP_MALLOC}, {prefix "calloc", HEAP_CALLOC},   \
        {prefix "realloc", HEAP_REALLOC}, {prefix "aligned_alloc", HEAP_MEMALIGN},          \
        {prefix "posix_memalign", HEAP_POSIX_MEMALIGN}, {prefix "memalign", HEAP_MEMALIGN}, \
    {                                                                                       \
        prefix "free", HEAP_FREE                                                            \
    }
    JEMALLOC_OWN(""),
    JEMALLOC("je_"),
    JEMALLOC("_rjem_"),
};

static const char *const NEW_OPERATORS[] = {
    "_Znwm", "_ZnwmRKSt9nothrow_t", "_ZnwmSt11align_val_t", "_ZnwmSt11align_val_tRKSt9nothrow_t",
    "_Znam", "_ZnamRKSt9nothrow_t", "_ZnamSt11align_val_t", "_ZnamSt11align_val_tRKSt9nothrow_t",
};

static const char *const DELETE_OPERATORS[] = {
    "_ZdlPv",
    "_ZdlPvm",
    "_ZdlPvRKSt9nothrow_t",
    "_ZdlPvSt11align_val_t",
    "_ZdlPvmSt11align_val_t",
    "_ZdlPvSt11align_val_tRKSt9nothrow_t",
    "_ZdaPv",
    "_ZdaPvm",
    "_ZdaPvRKSt9nothrow_t",
    "_ZdaPvSt11align_val_t",
    "_ZdaPvmSt11align_val_t",
    "_ZdaPvSt11align_val_tRKSt9nothrow_t",
};

static struct hook_spec make_spec(struct allocator_function function, const char *companion, bool is_sampled)
{
    enum probe_routine routine = !is_sampled                  ? ROUTINE_HEAP
                                 : function.form == HEAP_FREE ? ROUTINE_HEAP_SAMPLE_FREE
                                                              : ROUTINE_HEAP_SAMPLE;
    return (struct hook_spec){function.symbol, routine, function.form, .is_anywhere = true, .companion = companion};
}

/* The operators need hooks only in an allocator, since others end in malloc and free. A program's own are better left
 * alone, as its delete may be inlined. The C++ runtime's new has one so that it is not on top of every stack. */
struct hook_spec *heap_list_hooks(bool is_sampled)
{
    VEC(struct hook_spec) hooks = {0};
    for (size_t i = 0; i < COUNT_OF(C_FUNCTIONS); i++)
        vec_push(&hooks, make_spec(C_FUNCTIONS[i], NULL, is_sampled));
    for (size_t i = 0; i < COUNT_OF(NEW_OPERATORS); i++) {
        struct allocator_function function = {NEW_OPERATORS[i], HEAP_MALLOC};
        vec_push(&hooks, make_spec(function, "malloc", is_sampled));
        if (!is_sampled)
            vec_push(&hooks, make_spec(function, "_ZSt15get_new_handlerv", is_sampled));
    }
    for (size_t i = 0; i < COUNT_OF(DELETE_OPERATORS); i++)
        vec_push(&hooks, make_spec((struct allocator_function){DELETE_OPERATORS[i], HEAP_FREE}, "malloc", is_sampled));
    vec_push(&hooks, (struct hook_spec){0});
    return hooks.items;
}
