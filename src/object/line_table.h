/* One unit's source files and line numbers, from DWARF 2 to 5. What is damaged is left out.
 *
 * libdw's reader sorts the rows of all sequences together, so that those of discarded functions, which start at 0,
 * mingle with real ones. It also keeps every row, where a mark for every few dozen will do. */
#pragma once

#include "object/dwarf_file.h"
#include "object/range_index.h"

struct line_file {
    const char *name;
    uint64_t folder;
    char *path; /* joined on first use */
};

struct line_row {
    uint32_t file;
    uint32_t line;
};

/* A row, and the place in the program from which those after it follow. */
struct line_mark {
    uint32_t position;
    struct line_row row;
};

/* What the header says of the program that yields the rows. */
struct line_program {
    struct bytes code;
    struct bytes operand_counts;
    uint8_t instruction_size;
    int8_t line_base;
    uint8_t line_range;
    uint8_t opcode_base;
};

struct line_table {
    const char *build_folder;
    VEC(const char *) folders;
    VEC(struct line_file) files;
    struct line_program program;
    bool is_marked;
    VEC(struct line_mark) marks;
    struct range_index by_address;
};

/* Reads the header at `offset` in .debug_line. Borrows `file` and `build_folder`, which may be NULL. */
void line_table_init(struct line_table *table, const struct dwarf_file *file, uint64_t offset,
                     const char *build_folder);
void line_table_deinit(struct line_table *table);
/* Absolute if the table or the build folder makes it so. NULL if there is no such file. */
const char *line_table_path(struct line_table *table, uint64_t file);
/* False if no row covers the address. Sequences that start below `lowest_code` are those of discarded functions. */
bool line_table_find(struct line_table *table, uint64_t address, uint64_t lowest_code, struct line_row *row);
size_t line_table_memory(const struct line_table *table);
