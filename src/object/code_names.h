/* Names code without DWARF: by symbol tables, as a PLT stub, or by the FDE that covers it. */
#pragma once

#include "object/object_private.h"
#include "object/plt.h"
#include "object/symbol_table.h"
#include "object/warnings.h"

struct code_names {
    const struct object *object;
    struct elf_file *mini_debug_file;
    struct symbol_table symbols;
    bool has_all_symbols; /* and not only the exported ones */
    struct plt_table plt;
    /* Apart from the object's own, which belong to another thread. */
    struct frame_table eh_frame;
    struct frame_table debug_frame;
    bool has_eh_frame;
    bool has_debug_frame;
};

/* `debug_file` may be NULL, and is borrowed. */
void code_names_init(struct code_names *names, const struct object *object, const struct elf_file *debug_file,
                     struct warnings *warnings);
void code_names_deinit(struct code_names *names);
/* Appends a name for any address. */
void code_names_append(struct code_names *names, struct link_address address, struct buffer *name);
size_t code_names_memory(const struct code_names *names);

/* Appends "OBJECT+0xADDRESS". */
void append_place_name(const struct object *object, uint64_t address, struct buffer *name);
