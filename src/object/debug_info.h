/* Answers from DWARF: the functions at an address, inlined or not, and their places in the source. All copies of a
 * function get the same name and declaration. */
#pragma once

#include "object/code_names.h"
#include "object/frame_list.h"

struct debug_info;

/* Borrows all that it is given. `shared` is the file that dwz made, or NULL. */
MUST_USE struct error *debug_info_create(const struct code_names *names, const struct elf_file *file,
                                         const struct elf_file *shared, struct warnings *warnings,
                                         struct debug_info **info);
void debug_info_destroy(struct debug_info *info);
DEFINE_RELEASE(debug_info)

/* Fills an empty list, outermost first, if a unit covers the address. A function's name is NULL if DWARF has none.
 * The strings last until the next call. */
void debug_info_lookup(struct debug_info *info, struct link_address address, struct frame_list *list);
size_t debug_info_memory(const struct debug_info *info);
