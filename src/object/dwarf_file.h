/* A libdw handle on just the sections that naming needs, which saves decompressing the others. */
#pragma once

#include "object/die.h"
#include "object/section_data.h"

enum dwarf_section {
    DWARF_INFO,
    DWARF_TYPES,
    DWARF_ABBREV,
    DWARF_STR,
    DWARF_STR_OFFSETS,
    DWARF_ADDR,
    DWARF_ARANGES,
    DWARF_RANGES,
    DWARF_RNGLISTS,
    DWARF_LINE,
    DWARF_LINE_STR,
    DWARF_SECTION_COUNT,
};

struct dwarf_file {
    Dwarf *dwarf;
    Elf *elf;
    void *image;
    struct section_data sections[DWARF_SECTION_COUNT];
};

/* Fills a zeroed file's sections from those of `source`, which it borrows, whose names end in `suffix`. The file is to
 * be deinitialised even if this fails. */
MUST_USE struct error *dwarf_file_load(struct dwarf_file *file, const struct elf_file *source, const char *suffix);
/* Makes the handle, once the sections are in place. */
MUST_USE struct error *dwarf_file_begin(struct dwarf_file *file, const struct elf_file *source);
void dwarf_file_deinit(struct dwarf_file *file);
size_t dwarf_file_memory(const struct dwarf_file *file);
