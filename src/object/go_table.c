#include "object/go_table.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1

static struct bytes read_part(struct cursor *header, size_t word)
{
    struct cursor part = *header;
    cursor_seek(&part, cursor_unsigned(header, word));
    return cursor_bytes(&part, cursor_left(&part));
}

static bool parse_header(struct go_table *table, struct bytes bytes, size_t word)
{
    struct cursor cursor = cursor_over(bytes);
    uint32_t magic = cursor_u32(&cursor);
    if ((magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20) || cursor_u16(&cursor) != 0)
        return false;
    struct go_table parsed = {.instruction_size = cursor_u8(&cursor)};
    bool is_sound = cursor_u8(&cursor) == word && parsed.instruction_size;
    parsed.function_count = cursor_unsigned(&cursor, word);
    cursor_skip(&cursor, word); /* the number of files */
    parsed.text = cursor_unsigned(&cursor, word);
    parsed.names = read_part(&cursor, word);
    parsed.unit_files = read_part(&cursor, word);
    parsed.files = read_part(&cursor, word);
    parsed.steps = read_part(&cursor, word);
    parsed.functions = read_part(&cursor, word);
    if (!is_sound || cursor.failed || parsed.function_count >= parsed.functions.size / sizeof(uint64_t))
        return false;
    *table = parsed;
    return true;
}

void go_table_init(struct go_table *table, const struct elf_file *file)
{
    static const char *const homes[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    *table = (struct go_table){0};
    if (!elf_file_section(file, ".go.buildinfo"))
        return;
    /* An external linker merges the table into a larger section, so it is searched for. */
    for (size_t i = 0; i < COUNT_OF(homes) && !table->function_count; i++) {
        struct bytes home = elf_file_section_bytes(file, elf_file_section(file, homes[i]));
        for (size_t at = 0; at < home.size && !table->function_count; at += file->address_size)
            parse_header(table, (struct bytes){home.data + at, home.size - at}, file->address_size);
    }
    const GElf_Shdr *text = elf_file_section(file, ".text");
    if (!table->text && text)
        table->text = text->sh_addr;
}

static uint32_t word_at(struct bytes words, uint64_t index)
{
    struct cursor cursor = cursor_over(words);
    cursor_seek(&cursor, index * sizeof(uint32_t));
    return cursor_u32(&cursor);
}

/* A value that varies along a function is stored as pairs of steps, in the value and in the address. Gives UINT32_MAX
 * where it is unknown. */
static uint32_t value_at(const struct go_table *table, uint32_t start, uint64_t offset)
{
    struct cursor cursor = cursor_over(table->steps);
    cursor_seek(&cursor, start);
    uint32_t value = UINT32_MAX;
    for (uint64_t end = 0; start && !cursor.failed;) {
        uint32_t zigzag = (uint32_t)cursor_varint(&cursor);
        if (!zigzag && end)
            break;
        value += zigzag >> 1 ^ -(zigzag & 1);
        end += cursor_varint(&cursor) * table->instruction_size;
        if (offset < end)
            return value;
    }
    return UINT32_MAX;
}

/* The 32-bit fields of a function's record. */
enum { FIELD_NAME = 1, FIELD_FILES = 5, FIELD_LINES = 6, FIELD_UNIT = 8 };

static void find_place(const struct go_table *table, struct bytes record, uint64_t offset, const char **file,
                       uint32_t *line)
{
    uint32_t number = value_at(table, word_at(record, FIELD_FILES), offset);
    uint32_t found_line = value_at(table, word_at(record, FIELD_LINES), offset);
    if (number == UINT32_MAX || found_line == UINT32_MAX)
        return;
    const char *path =
        string_table_at(table->files, word_at(table->unit_files, (uint64_t)word_at(record, FIELD_UNIT) + number));
    *file = *path ? path : NULL;
    *line = found_line;
}

bool go_table_find(const struct go_table *table, struct link_address address, struct source_frame *frame)
{
    /* The list holds each function's start and the place of its record, and then the end of the last function. */
    uint64_t offset = address.value - table->text;
    if (offset < word_at(table->functions, 0) || offset >= word_at(table->functions, 2 * table->function_count))
        return false;
    uint64_t low = 0;
    for (uint64_t high = table->function_count; high - low > 1;) {
        uint64_t middle = low + (high - low) / 2;
        if (word_at(table->functions, 2 * middle) <= offset)
            low = middle;
        else
            high = middle;
    }
    struct cursor cursor = cursor_over(table->functions);
    cursor_seek(&cursor, word_at(table->functions, 2 * low + 1));
    struct bytes record = cursor_bytes(&cursor, cursor_left(&cursor));
    *frame = (struct source_frame){.function = string_table_at(table->names, word_at(record, FIELD_NAME))};
    find_place(table, record, 0, &frame->declared_file, &frame->declared_line);
    find_place(table, record, offset - word_at(table->functions, 2 * low), &frame->file, &frame->line);
    return !cursor.failed && *frame->function;
}
