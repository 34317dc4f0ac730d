/* Names and lines from the table that the Go runtime keeps for its own tracebacks, as laid out since Go 1.18. */
#pragma once

#include "object/elf_file.h"
#include "object/symbolizer.h"

struct go_table {
    uint64_t function_count; /* 0 if the object has no such table */
    uint64_t text;
    uint8_t instruction_size;
    struct bytes names;
    struct bytes unit_files;
    struct bytes files;
    struct bytes steps;
    struct bytes functions;
};

void go_table_init(struct go_table *table, const struct elf_file *file);
bool go_table_find(const struct go_table *table, struct link_address address, struct source_frame *frame);
