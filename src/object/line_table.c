#include "object/line_table.h"

#include "util/buffer.h"

struct header_reader {
    struct cursor cursor;
    const struct dwarf_file *file;
    size_t offset_size;
};

/* Gives a string in `text`, or returns a number. */
static uint64_t read_form(struct header_reader *reader, uint64_t form, const char **text)
{
    struct cursor *cursor = &reader->cursor;
    switch (form) {
    case DW_FORM_string:
        *text = cursor_string(cursor);
        return 0;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
        *text = string_table_at(reader->file->sections[form == DW_FORM_strp ? DWARF_STR : DWARF_LINE_STR].bytes,
                                cursor_unsigned(cursor, reader->offset_size));
        return 0;
    case DW_FORM_udata:
        return cursor_varint(cursor);
    case DW_FORM_data1:
        return cursor_u8(cursor);
    case DW_FORM_data2:
        return cursor_u16(cursor);
    case DW_FORM_data4:
        return cursor_u32(cursor);
    case DW_FORM_data8:
        return cursor_u64(cursor);
    case DW_FORM_data16:
    case DW_FORM_block:
        cursor_skip(cursor, form == DW_FORM_block ? cursor_varint(cursor) : 16);
        return 0;
    default:
        cursor_fail(cursor);
        return 0;
    }
}

/* A list of DWARF 5, which first describes the fields of its entries. */
static void read_described_list(struct header_reader *reader, struct line_table *table, bool is_folders)
{
    struct cursor *cursor = &reader->cursor;
    unsigned field_count = cursor_u8(cursor);
    struct cursor first_field = *cursor;
    for (unsigned i = 0; i < 2 * field_count; i++)
        cursor_varint(cursor);
    for (uint64_t left = cursor_varint(cursor); left && field_count && !cursor->failed; left--) {
        struct line_file entry = {.name = ""};
        struct cursor fields = first_field;
        for (unsigned i = 0; i < field_count; i++) {
            uint64_t content = cursor_varint(&fields);
            const char *text = "";
            uint64_t number = read_form(reader, cursor_varint(&fields), &text);
            if (content == DW_LNCT_path)
                entry.name = text;
            else if (content == DW_LNCT_directory_index)
                entry.folder = number;
        }
        if (is_folders)
            vec_push(&table->folders, entry.name);
        else
            vec_push(&table->files, entry);
    }
}

/* Before DWARF 5, both lists count from 1. */
static void read_plain_lists(struct cursor *cursor, struct line_table *table)
{
    vec_push(&table->folders, table->build_folder);
    for (const char *folder; *(folder = cursor_string(cursor));)
        vec_push(&table->folders, folder);
    vec_push(&table->files, (struct line_file){.name = ""});
    for (const char *name; *(name = cursor_string(cursor));) {
        uint64_t folder = cursor_varint(cursor);
        cursor_varint(cursor); /* time */
        cursor_varint(cursor); /* size */
        vec_push(&table->files, (struct line_file){name, folder});
    }
}

static struct line_program read_program(struct header_reader *reader, uint16_t version)
{
    struct cursor *cursor = &reader->cursor;
    cursor_skip(cursor, version >= 5 ? 2 : 0); /* the sizes of addresses and segments */
    uint64_t header_size = cursor_unsigned(cursor, reader->offset_size);
    struct cursor code = *cursor;
    cursor_skip(&code, header_size);

    struct line_program program = {.instruction_size = cursor_u8(cursor)};
    cursor_skip(cursor, version >= 4 ? 2 : 1); /* operations per instruction, and the default of is_stmt */
    program.line_base = (int8_t)cursor_u8(cursor);
    program.line_range = cursor_u8(cursor);
    program.opcode_base = cursor_u8(cursor);
    program.operand_counts = cursor_bytes(cursor, program.opcode_base - 1U);
    if (!cursor->failed && program.line_range)
        program.code = cursor_bytes(&code, cursor_left(&code));
    return program;
}

void line_table_init(struct line_table *table, const struct dwarf_file *file, uint64_t offset, const char *build_folder)
{
    *table = (struct line_table){.build_folder = build_folder ? build_folder : ""};
    struct cursor section = cursor_over(file->sections[DWARF_LINE].bytes);
    cursor_seek(&section, offset);
    uint64_t size = cursor_u32(&section);
    bool is_64_bit = size == UINT32_MAX;
    if (is_64_bit)
        size = cursor_u64(&section);
    struct header_reader reader = {cursor_over(cursor_bytes(&section, size)), file, is_64_bit ? 8 : 4};
    uint16_t version = cursor_u16(&reader.cursor);
    if (version < 2 || version > 5)
        return;
    table->program = read_program(&reader, version);
    if (version == 5) {
        read_described_list(&reader, table, true);
        read_described_list(&reader, table, false);
    } else {
        read_plain_lists(&reader.cursor, table);
    }
}

void line_table_deinit(struct line_table *table)
{
    vec_for(file, &table->files)
        free(file->path);
    vec_deinit(&table->folders);
    vec_deinit(&table->files);
    vec_deinit(&table->marks);
    range_index_deinit(&table->by_address);
}

static void append_to_path(struct buffer *path, const char *part)
{
    if (*part == '/')
        path->size = 0;
    while (path->size && strncmp(part, "./", 2) == 0)
        part += 2;
    if (!*part || strcmp(part, ".") == 0)
        return;
    if (path->size && path->data[path->size - 1] != '/')
        buffer_append_byte(path, '/');
    buffer_append_text(path, part);
}

const char *line_table_path(struct line_table *table, uint64_t file)
{
    if (file >= table->files.count || !*table->files.items[file].name)
        return NULL;
    struct line_file *entry = &table->files.items[file];
    if (!entry->path) {
        struct buffer path = {0};
        /* Where it is relative, the compiler has mapped a prefix, and has done so in the other folders too. */
        if (*table->build_folder == '/')
            append_to_path(&path, table->build_folder);
        if (entry->folder < table->folders.count)
            append_to_path(&path, table->folders.items[entry->folder]);
        append_to_path(&path, entry->name);
        entry->path = buffer_take_text(&path);
    }
    return entry->path;
}

size_t line_table_memory(const struct line_table *table)
{
    return table->files.capacity * sizeof(struct line_file) + table->marks.capacity * sizeof(struct line_mark) +
           range_index_memory(&table->by_address);
}
