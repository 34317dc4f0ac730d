/* Names, lines and inlined calls from the table that the Go runtime keeps for its own tracebacks, as laid out since
 * Go 1.18. It outlasts stripping, and unlike Go's DWARF it is not compressed. */
#pragma once

#include "base/address.h"
#include "object/elf_file.h"
#include "object/frame_list.h"

struct go_layout;

struct go_table {
    const struct go_layout *layout; /* NULL if the object has no such table */
    uint64_t function_count;
    uint64_t text;
    uint8_t instruction_size;
    struct bytes names;
    struct bytes unit_files;
    struct bytes files;
    struct bytes steps;
    struct bytes functions;
    struct bytes function_data; /* holds the inlined calls; empty if it was not found */
};

void go_table_init(struct go_table *table, const struct elf_file *file);
/* Fills an empty list if the address is in Go code. */
void go_table_lookup(const struct go_table *table, struct link_address address, struct frame_list *list);

struct go_function {
    const char *name;
    uint64_t address;
    uint64_t size; /* with the padding that follows it */
};

/* `index` is below the table's function_count. */
struct go_function go_table_function(const struct go_table *table, uint64_t index);
