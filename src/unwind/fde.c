#include "unwind/fde.h"

static uint64_t address_mask(uint8_t address_size)
{
    return address_size == 4 ? UINT32_MAX : UINT64_MAX;
}

static uint64_t read_number(struct cursor *cursor, uint8_t encoding, uint8_t address_size)
{
    switch (encoding & POINTER_FORMAT_MASK) {
    case POINTER_NATIVE:
    case POINTER_SIGNED:
        return cursor_unsigned(cursor, address_size);
    case POINTER_ULEB128:
        return cursor_varint(cursor);
    case POINTER_SLEB128:
        return (uint64_t)cursor_signed_varint(cursor);
    case POINTER_U16:
        return cursor_u16(cursor);
    case POINTER_S16:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case POINTER_U32:
        return cursor_u32(cursor);
    case POINTER_S32:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case POINTER_U64:
    case POINTER_S64:
        return cursor_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

uint64_t cfi_read_pointer(struct cursor *cursor, uint64_t base, uint8_t encoding, uint8_t address_size)
{
    if (encoding == POINTER_OMITTED)
        return 0;
    uint64_t here = base + cursor->position;
    uint64_t origin = 0;
    switch (encoding & POINTER_BASE_MASK) {
    case POINTER_FROM_HERE:
        origin = here;
        break;
    case POINTER_FROM_DATA:
        origin = base;
        break;
    case POINTER_ALIGNED:
        cursor_skip(cursor, (0 - here) & (address_size - 1U));
        break;
    default: /* the text and function bases are 0 on x86 */
        break;
    }
    return (origin + read_number(cursor, encoding, address_size)) & address_mask(address_size);
}

struct record {
    struct cursor body; /* over the section up to the record's end, so that positions are section offsets */
    uint64_t cie_offset;
    bool is_cie;
};

/* Returns the size of the offsets in the record: 4, or 8 in 64-bit DWARF. */
static size_t enter_record(const struct cfi_section *section, uint64_t offset, struct cursor *cursor)
{
    *cursor = cursor_over(section->frames.bytes);
    cursor_seek(cursor, offset);
    uint64_t length = cursor_u32(cursor);
    bool wide = length == UINT32_MAX;
    if (wide)
        length = cursor_u64(cursor);
    if (length > cursor_left(cursor))
        cursor_fail(cursor);
    else
        cursor->size = cursor->position + length;
    return wide ? 8 : 4;
}

size_t cfi_next_record(const struct cfi_section *section, size_t offset)
{
    struct cursor cursor;
    enter_record(section, offset, &cursor);
    return cursor.size;
}

static bool record_read(const struct cfi_section *section, uint64_t offset, struct record *record)
{
    size_t offset_size = enter_record(section, offset, &record->body);
    size_t id_position = record->body.position;
    uint64_t id = cursor_unsigned(&record->body, offset_size);
    if (section->is_debug_frame) {
        record->is_cie = id == address_mask((uint8_t)offset_size);
        record->cie_offset = id;
    } else {
        record->is_cie = id == 0;
        record->cie_offset = id_position - id;
    }
    return !record->body.failed;
}

static void read_augmentation(struct cursor *cursor, uint64_t base, const char *letters, struct cie *cie)
{
    uint64_t size = cursor_varint(cursor);
    struct cursor data = *cursor;
    cursor_skip(cursor, size);
    cie->has_augmentation_data = true;
    for (; *letters; letters++) {
        if (*letters == 'R') {
            cie->pointer_encoding = cursor_u8(&data);
        } else if (*letters == 'P') {
            uint8_t encoding = cursor_u8(&data);
            cfi_read_pointer(&data, base, encoding, cie->address_size);
        } else if (*letters == 'L') {
            cursor_u8(&data);
        } else if (*letters == 'S') {
            cie->is_signal_frame = true;
        } else {
            break; /* the size of its data is unknown, but that of the whole is not */
        }
    }
    if (data.failed)
        cursor_fail(cursor);
}

static bool cie_read(const struct cfi_section *section, uint64_t offset, struct cie *cie)
{
    struct record record;
    if (!record_read(section, offset, &record) || !record.is_cie)
        return false;
    struct cursor *cursor = &record.body;
    *cie = (struct cie){.address_size = section->address_size};
    uint8_t version = cursor_u8(cursor);
    const char *augmentation = cursor_string(cursor);
    if (version == 4) {
        cie->address_size = cursor_u8(cursor);
        if (cursor_u8(cursor) != 0) /* the size of a segment selector */
            return false;
    } else if (version != 1 && version != 3) {
        return false;
    }
    if (cie->address_size != 4 && cie->address_size != 8)
        return false;
    cie->code_alignment = cursor_varint(cursor);
    cie->data_alignment = cursor_signed_varint(cursor);
    cie->return_column = version == 1 ? cursor_u8(cursor) : cursor_varint(cursor);
    if (augmentation[0] == 'z')
        read_augmentation(cursor, section->frames.address, augmentation + 1, cie);
    else if (augmentation[0] == 'S' && !augmentation[1])
        cie->is_signal_frame = true;
    else if (augmentation[0])
        return false;
    cie->program = cursor_bytes(cursor, cursor_left(cursor));
    return !cursor->failed;
}

/* Linkers leave the FDEs of dropped functions in .debug_frame, at address 0, -1 or -2. */
static bool is_discarded(const struct fde *fde)
{
    uint64_t highest = address_mask(fde->cie.address_size);
    return fde->start == 0 || fde->start >= highest - 1 || fde->size == 0 || fde->size > highest - fde->start;
}

bool fde_read(const struct cfi_section *section, uint64_t offset, struct fde *fde)
{
    struct record record;
    if (!record_read(section, offset, &record) || record.is_cie || !cie_read(section, record.cie_offset, &fde->cie))
        return false;
    struct cursor *cursor = &record.body;
    const struct cie *cie = &fde->cie;
    fde->start = cfi_read_pointer(cursor, section->frames.address, cie->pointer_encoding, cie->address_size);
    fde->size = read_number(cursor, cie->pointer_encoding, cie->address_size);
    if (cie->has_augmentation_data)
        cursor_skip(cursor, cursor_varint(cursor));
    fde->program.address = section->frames.address + cursor->position;
    fde->program.bytes = cursor_bytes(cursor, cursor_left(cursor));
    return !cursor->failed && !is_discarded(fde);
}
