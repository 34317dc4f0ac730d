/* Reads the records of .eh_frame and .debug_frame, and finds the one for an address. Any bytes are safe to give it. */
#pragma once

#include "unwind/module.h"

/* What the FDEs that name one CIE have in common. */
struct cie {
    struct bytes program;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    uint8_t address_size;
    uint8_t pointer_encoding;
    bool has_augmentation_data;
    bool is_signal_frame;
};

/* The unwind program of one stretch of code. */
struct fde {
    struct cie cie;
    struct module_range program;
    uint64_t start;
    uint64_t size;
};

/* Reads an address in one of the DW_EH_PE encodings. `base` is the link address of the cursor's first byte. */
uint64_t cfi_read_pointer(struct cursor *cursor, uint64_t base, uint8_t encoding, uint8_t address_size);
/* The offset of the record after the one at `offset`, or the section's size if there is none. */
size_t cfi_next_record(const struct cfi_section *section, size_t offset);
/* False if the record at `offset` is a CIE, is damaged, or describes code that the linker discarded. */
bool fde_read(const struct cfi_section *section, uint64_t offset, struct fde *fde);
bool fde_find(const struct cfi_section *section, struct link_address address, struct fde *fde);

enum pointer_encoding {
    POINTER_NATIVE = 0x00,
    POINTER_ULEB128 = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U32 = 0x03,
    POINTER_U64 = 0x04,
    POINTER_SIGNED = 0x08,
    POINTER_SLEB128 = 0x09,
    POINTER_S16 = 0x0a,
    POINTER_S32 = 0x0b,
    POINTER_S64 = 0x0c,
    POINTER_FORMAT_MASK = 0x0f,

    POINTER_ABSOLUTE = 0x00,
    POINTER_FROM_HERE = 0x10,
    POINTER_FROM_DATA = 0x30,
    POINTER_ALIGNED = 0x50,
    POINTER_BASE_MASK = 0x70,

    POINTER_OMITTED = 0xff,
};
