/* What a function index shows to the files that search it and plan with it. */
#pragma once

#include "object/go_table.h"
#include "object/object_private.h"
#include "object/plt.h"
#include "object/symbol_table.h"
#include "probe/functions.h"
#include "unwind/fde.h"
#include "util/arena.h"

struct code_symbol {
    struct symbol symbol;
    uint64_t address;
    uint64_t size;
};

enum { NAME_FILTER_BITS = 17 };

struct function_index {
    struct object *object;
    const struct elf_file *file;
    char *path;
    /* The object's own come first. They are only ever appended to. */
    VEC(struct code_symbol) symbols;
    bool has_own_symbols;
    bool has_all_symbols;
    struct elf_file *debug_file; /* where the others are from, unless the object holds it */
    struct go_table go;
    /* Apart from the object's own, which belong to the thread that unwinds. */
    struct frame_table eh_frame;
    struct frame_table debug_frame;
    bool has_debug_frame;
    struct arena names; /* of functions that have no symbol */
    struct plt_table plt;
    struct code_map *map;    /* NULL until a plan is made */
    struct id_map obstacles; /* by address, for the first `obstacles_known` symbols */
    size_t obstacles_known;
    struct id_map plain_endings;                     /* functions that are known to end in no obstacle */
    uint8_t name_filter[1 << NAME_FILTER_BITS >> 3]; /* a bit for each of the first `names_filtered` symbols */
    size_t names_filtered;
};

/* Reads the object's own symbols and call frame information. */
void function_index_load(struct function_index *index);
/* Also reads the symbols of a separate debug file or of MiniDebugInfo. */
void function_index_load_all(struct function_index *index);

/* From a link address to the end of its segment. Empty if that is not code. */
struct bytes function_index_code(const struct function_index *index, uint64_t address);
bool function_index_fde(struct function_index *index, uint64_t address, struct fde *fde);
const struct cfi_section *function_index_debug_frame(struct function_index *index);

/* What the call frame information says of the stack at an address. */
enum entry_state {
    ENTRY_STATE_CALLED,   /* a return address is on top, or nothing is known */
    ENTRY_STATE_UNCALLED, /* a thread starts here, or a signal handler returns here */
    ENTRY_STATE_IN_FRAME,
};
enum entry_state function_index_entry_state(struct function_index *index, uint64_t address);

bool function_index_is_go(const struct function_index *index, uint64_t address);

/* Whether the name has a compiler's suffix that starts with `word`, such as ".cold". */
bool symbol_has_suffix(const char *name, const char *word);
/* Whether a symbol names the place where calls of a function arrive. */
bool code_symbol_is_function(const struct function_index *index, const struct code_symbol *symbol);
struct function code_symbol_function(struct function_index *index, const struct code_symbol *symbol);
/* Appends what an indirect function's resolver can return, under its name. There may be repeats. */
void function_index_implementations(struct function_index *index, const struct function *resolver,
                                    function_list *found);
