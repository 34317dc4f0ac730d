#include "object/frame_table.h"

/* The parts of a DW_EH_PE encoding that linkers use for the pointer to .eh_frame. */
enum { FORMAT_MASK = 0x0f, SIGNED_4_BYTES = 0x0b, UNSIGNED_4_BYTES = 0x03, BASE_MASK = 0x70, PC_RELATIVE = 0x10 };

static void build_index(struct frame_table *table)
{
    size_t count = cfi_build_index(&table->section, NULL, 0);
    table->index = xcalloc(count, sizeof *table->index);
    if (cfi_build_index(&table->section, table->index, count) == count) {
        table->section.index = table->index;
        table->section.index_count = count;
    }
}

/* The header does not tell the section's size, so the range runs to the end of the segment. */
static struct module_range frames_by_header(const struct elf_file *file, struct module_range header)
{
    struct cursor cursor = cursor_over(header.bytes);
    cursor_skip(&cursor, 1); /* version */
    uint8_t encoding = cursor_u8(&cursor);
    cursor_skip(&cursor, 2); /* the search table's encodings */
    uint64_t address = (encoding & BASE_MASK) == PC_RELATIVE ? header.address + cursor.position : 0;
    if ((encoding & FORMAT_MASK) == SIGNED_4_BYTES)
        address += (uint64_t)(int32_t)cursor_u32(&cursor);
    else
        address += cursor_unsigned(&cursor, (encoding & FORMAT_MASK) == UNSIGNED_4_BYTES ? 4 : file->address_size);
    return cursor.failed ? (struct module_range){0} : (struct module_range){elf_file_bytes_at(file, address), address};
}

void frame_table_init_eh(struct frame_table *table, const struct elf_file *file)
{
    *table = (struct frame_table){.section.address_size = file->address_size};
    struct cfi_section *cfi = &table->section;
    const GElf_Phdr *header = elf_file_segment(file, PT_GNU_EH_FRAME);
    if (header)
        cfi->header = (struct module_range){elf_file_range(file, header->p_offset, header->p_filesz), header->p_vaddr};

    const GElf_Shdr *frames = elf_file_section(file, ".eh_frame");
    cfi->frames = frames ? (struct module_range){elf_file_section_bytes(file, frames), frames->sh_addr}
                         : frames_by_header(file, cfi->header);
    if (cfi->frames.bytes.size && !cfi_has_search_table(cfi))
        build_index(table);
}

void frame_table_init_debug(struct frame_table *table, const struct elf_file *file)
{
    *table = (struct frame_table){.section = {.is_debug_frame = true, .address_size = file->address_size}};
    error_destroy(section_data_init(&table->data, file, ".debug_frame"));
    table->section.frames.bytes = table->data.bytes;
    if (table->data.bytes.size)
        build_index(table);
}

void frame_table_deinit(struct frame_table *table)
{
    section_data_deinit(&table->data);
    free(table->index);
    *table = (struct frame_table){0};
}
