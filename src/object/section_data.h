/* A section's contents, whichever way they are compressed: zlib or zstd by SHF_COMPRESSED, a ".zdebug" section, or the
 * xz of MiniDebugInfo. libelf would do the first and third, but with zlib, which takes twice as long, and
 * always into memory. Here, what would take too much of that goes to a nameless file in TMPDIR or /var/tmp. */
#pragma once

#include "object/elf_file.h"

struct section_data {
    struct bytes bytes;
    enum { SECTION_VIEW, SECTION_IN_MEMORY, SECTION_IN_TEMPORARY_FILE } storage;
};

/* A section that the file lacks is empty. */
MUST_USE struct error *section_data_init(struct section_data *data, const struct elf_file *file, const char *name);
void section_data_deinit(struct section_data *data);

/* The ELF file inside .gnu_debugdata, or NULL if there is none. */
MUST_USE struct error *mini_debug_info_open(const struct elf_file *file, struct elf_file **inner);
