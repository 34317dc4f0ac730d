/* What the unwinder knows of one ELF object: borrowed views of its call frame information and its code. */
#pragma once

#include "base/address.h"
#include "base/cursor.h"

/* Bytes of the object, and the link address of the first. */
struct module_range {
    struct bytes bytes;
    uint64_t address;
};

struct cfi_index_entry {
    uint64_t start; /* the link address of the FDE's first instruction */
    uint32_t size;
    uint32_t offset; /* of the FDE in its section */
};

/* One .eh_frame or .debug_frame. It is searched through `header` if that is usable, else through `index`. */
struct cfi_section {
    struct module_range frames;
    struct module_range header; /* .eh_frame_hdr */
    const struct cfi_index_entry *index;
    size_t index_count;
    bool is_debug_frame;
    uint8_t address_size; /* 8, or 4 in a 32-bit object */
};

enum { MODULE_MAX_SEGMENTS = 4 };

struct unwind_module {
    uint32_t id; /* not 0, and never reused: it keys the rule cache */
    struct cfi_section eh_frame;
    struct cfi_section debug_frame;
    struct module_range code[MODULE_MAX_SEGMENTS];
    uint64_t entry; /* the ELF entry point, or 0 */
    /* If set, called when no FDE covers an address. It may fill in `debug_frame` from a costlier place, and clears
     * itself. */
    void (*load_more)(struct unwind_module *module);
};

/* Whether `header` holds a search table that cfi_find_range can use, so that no index is needed. */
bool cfi_has_search_table(const struct cfi_section *section);
/* Lists the section's FDEs in `entries`, sorted by address, and returns how many there are. If that is more than
 * `capacity`, the contents are of no use: call it with a capacity of 0 to learn the size. */
size_t cfi_build_index(const struct cfi_section *section, struct cfi_index_entry *entries, size_t capacity);
/* The range of the FDE that covers `address`. */
bool cfi_find_range(const struct cfi_section *section, struct link_address address, struct link_address *start,
                    uint64_t *size);
