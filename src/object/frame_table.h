/* One section of call frame information, found, decompressed and indexed so that it can be searched. A zeroed one is
 * empty. */
#pragma once

#include "object/section_data.h"
#include "unwind/module.h"

struct frame_table {
    struct cfi_section section;
    struct section_data data;
    struct cfi_index_entry *index;
};

void frame_table_init_eh(struct frame_table *table, const struct elf_file *file);
/* Leaves the table empty if the section is absent or cannot be decompressed. */
void frame_table_init_debug(struct frame_table *table, const struct elf_file *file);
void frame_table_deinit(struct frame_table *table);
