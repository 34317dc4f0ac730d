/* What a function index shows to the files that search it and plan with it. */
#pragma once

#include "object/go_table.h"
#include "object/object_private.h"
#include "object/symbol_table.h"
#include "probe/functions.h"
#include "unwind/fde.h"
#include "util/arena.h"

struct code_symbol {
    struct symbol symbol;
    uint64_t address;
    uint64_t size;
};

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
    struct code_map *map;
};

/* Reads the object's own symbols and call frame information. */
void function_index_load(struct function_index *index);
/* Also reads the symbols of a separate debug file or of MiniDebugInfo. */
void function_index_load_all(struct function_index *index);
/* NULL if there is none on this machine. It is to be destroyed, unless it is the object's root_debug_file. */
struct elf_file *function_index_find_debug_file(const struct function_index *index, const char *wanted_section);

/* From a link address to the end of its segment. Empty if that is not code. */
struct bytes function_index_code(const struct function_index *index, uint64_t address);
bool function_index_fde(struct function_index *index, uint64_t address, struct fde *fde);
bool function_index_is_go(const struct function_index *index, uint64_t address);

/* Whether the name has a compiler's suffix that starts with `word`, such as ".cold". */
bool symbol_has_suffix(const char *name, const char *word);
/* Whether a symbol names the place where calls of a function arrive. */
bool code_symbol_is_function(const struct function_index *index, const struct code_symbol *symbol);
struct function code_symbol_function(struct function_index *index, const struct code_symbol *symbol);
