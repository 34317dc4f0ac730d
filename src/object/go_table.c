#include "object/go_table.h"

/* The 32-bit fields of a function's record that are the same in all layouts. */
enum { FIELD_NAME = 1, FIELD_FILES = 5, FIELD_LINES = 6, FIELD_STEP_LISTS = 7, FIELD_UNIT = 8 };
/* Which of a record's lists of steps tells the inlined call, and which of its data describes those calls. */
enum { STEPS_OF_INLINING = 2, DATA_OF_INLINING = 3 };
enum { MODULE_TEXT = 22, DEEPEST_INLINING = 256 };

/* Places are counted in words for the module, and in 32-bit fields otherwise. */
struct go_layout {
    uint32_t magic;
    uint8_t module_function_data;
    uint8_t record_size;
    uint8_t call_size;
    uint8_t call_name;
    uint8_t call_site;
};

static const struct go_layout layouts[] = {
    {0xfffffff0, .module_function_data = 38, .record_size = 10, .call_size = 5, .call_name = 3, .call_site = 4},
    /* Since Go 1.20. */
    {0xfffffff1, .module_function_data = 40, .record_size = 11, .call_size = 4, .call_name = 1, .call_site = 2},
};

static struct bytes bytes_from(struct bytes bytes, uint64_t offset)
{
    struct cursor cursor = cursor_over(bytes);
    cursor_seek(&cursor, offset);
    return cursor_bytes(&cursor, cursor_left(&cursor));
}

static uint64_t number_at(struct bytes numbers, uint64_t index, size_t size)
{
    struct cursor cursor = cursor_over(bytes_from(numbers, index * size));
    return cursor_unsigned(&cursor, size);
}

static uint32_t field_at(struct bytes fields, uint64_t index)
{
    return (uint32_t)number_at(fields, index, sizeof(uint32_t));
}

static bool parse_header(struct go_table *table, struct bytes bytes, size_t word)
{
    struct cursor cursor = cursor_over(bytes);
    struct go_table parsed = {0};
    uint32_t magic = cursor_u32(&cursor);
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].magic == magic)
            parsed.layout = &layouts[i];
    if (!parsed.layout || cursor_u16(&cursor) != 0)
        return false;
    parsed.instruction_size = cursor_u8(&cursor);
    bool is_sound = cursor_u8(&cursor) == word && parsed.instruction_size;
    parsed.function_count = cursor_unsigned(&cursor, word);
    cursor_skip(&cursor, word); /* the number of files */
    parsed.text = cursor_unsigned(&cursor, word);
    parsed.names = bytes_from(bytes, cursor_unsigned(&cursor, word));
    parsed.unit_files = bytes_from(bytes, cursor_unsigned(&cursor, word));
    parsed.files = bytes_from(bytes, cursor_unsigned(&cursor, word));
    parsed.steps = bytes_from(bytes, cursor_unsigned(&cursor, word));
    parsed.functions = bytes_from(bytes, cursor_unsigned(&cursor, word));
    if (!is_sound || cursor.failed || parsed.function_count >= parsed.functions.size / sizeof(uint64_t))
        return false;
    *table = parsed;
    return true;
}

/* The runtime's description of the module, which starts with the addresses of the table and of its names. */
static struct bytes find_module(const struct elf_file *file, uint64_t table_address, uint64_t names_address)
{
    const GElf_Shdr *section = elf_file_section(file, ".go.module");
    struct bytes data = elf_file_section_bytes(file, section ? section : elf_file_section(file, ".noptrdata"));
    size_t word = file->address_size;
    for (size_t i = 0; i < data.size / word; i++)
        if (number_at(data, i, word) == table_address && number_at(data, i + 1, word) == names_address)
            return bytes_from(data, i * word);
    return (struct bytes){0};
}

static void read_module(struct go_table *table, const struct elf_file *file, struct bytes module)
{
    size_t word = file->address_size;
    if (!table->text)
        table->text = number_at(module, MODULE_TEXT, word);
    /* The field before is the start of the constants, unless a later Go has moved the two. */
    const GElf_Shdr *constants = elf_file_section(file, ".rodata");
    size_t field = table->layout->module_function_data;
    if (constants && number_at(module, field - 1, word) - constants->sh_addr < constants->sh_size)
        table->function_data = elf_file_bytes_at(file, number_at(module, field, word));
}

/* An external linker merges the table into a larger section, so it is searched for. */
static void search_section(struct go_table *table, const struct elf_file *file, const GElf_Shdr *section)
{
    struct bytes home = elf_file_section_bytes(file, section);
    for (size_t at = 0; at < home.size; at += file->address_size) {
        if (parse_header(table, bytes_from(home, at), file->address_size)) {
            uint64_t names_address = section->sh_addr + home.size - table->names.size;
            read_module(table, file, find_module(file, section->sh_addr + at, names_address));
            return;
        }
    }
}

void go_table_init(struct go_table *table, const struct elf_file *file)
{
    static const char *const homes[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    *table = (struct go_table){0};
    if (!elf_file_section(file, ".go.buildinfo"))
        return;
    for (size_t i = 0; i < COUNT_OF(homes) && !table->layout; i++)
        search_section(table, file, elf_file_section(file, homes[i]));
    if (!table->text)
        *table = (struct go_table){0};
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

/* A Go function lies in one file, so that is also where it is declared. */
static struct source_frame frame_at(const struct go_table *table, struct bytes record, uint64_t offset, uint32_t name)
{
    struct source_frame frame = {.function = string_table_at(table->names, name)};
    uint32_t file = value_at(table, field_at(record, FIELD_FILES), offset);
    uint32_t line = value_at(table, field_at(record, FIELD_LINES), offset);
    uint32_t path = field_at(table->unit_files, (uint64_t)field_at(record, FIELD_UNIT) + file);
    if (file != UINT32_MAX && line != UINT32_MAX && *string_table_at(table->files, path)) {
        frame.declared_file = frame.file = string_table_at(table->files, path);
        frame.line = line;
    }
    return frame;
}

/* The description of the innermost call that is inlined at `offset`. Empty if there is none. */
static struct bytes call_at(const struct go_table *table, struct bytes record, uint64_t offset)
{
    const struct go_layout *layout = table->layout;
    uint64_t step_lists = field_at(record, FIELD_STEP_LISTS);
    uint32_t data_count = field_at(record, layout->record_size - 1U) >> 24;
    if (step_lists <= STEPS_OF_INLINING || data_count <= DATA_OF_INLINING)
        return (struct bytes){0};
    uint64_t call = value_at(table, field_at(record, layout->record_size + STEPS_OF_INLINING), offset);
    uint32_t calls = field_at(record, layout->record_size + step_lists + DATA_OF_INLINING);
    return bytes_from(table->function_data, calls + call * layout->call_size * sizeof(uint32_t));
}

static void list_frames(const struct go_table *table, struct bytes record, uint64_t offset, struct frame_list *list)
{
    for (struct bytes call; (call = call_at(table, record, offset)).size && list->frames.count < DEEPEST_INLINING;) {
        struct source_frame frame = frame_at(table, record, offset, field_at(call, table->layout->call_name));
        if (!*frame.function)
            break;
        vec_push(&list->frames, frame);
        offset = field_at(call, table->layout->call_site);
    }
    vec_push(&list->frames, frame_at(table, record, offset, field_at(record, FIELD_NAME)));
    for (struct source_frame *a = list->frames.items, *b = vec_last(&list->frames); a < b; a++, b--) {
        struct source_frame swapped = *a;
        *a = *b;
        *b = swapped;
    }
    list->frames.items[0].declared_file = frame_at(table, record, 0, 0).file;
}

void go_table_lookup(const struct go_table *table, struct link_address address, struct frame_list *list)
{
    /* The list holds each function's start and the place of its record, and then the end of the last function. */
    uint64_t offset = address.value - table->text;
    if (offset < field_at(table->functions, 0) || offset >= field_at(table->functions, 2 * table->function_count))
        return;
    uint64_t low = 0;
    for (uint64_t high = table->function_count; high - low > 1;) {
        uint64_t middle = low + (high - low) / 2;
        if (field_at(table->functions, 2 * middle) <= offset)
            low = middle;
        else
            high = middle;
    }
    struct bytes record = bytes_from(table->functions, field_at(table->functions, 2 * low + 1));
    if (record.size && *string_table_at(table->names, field_at(record, FIELD_NAME)))
        list_frames(table, record, offset - field_at(table->functions, 2 * low), list);
}

struct go_function go_table_function(const struct go_table *table, uint64_t index)
{
    uint32_t start = field_at(table->functions, 2 * index);
    uint32_t end = field_at(table->functions, 2 * index + 2);
    struct bytes record = bytes_from(table->functions, field_at(table->functions, 2 * index + 1));
    const char *name = record.size ? string_table_at(table->names, field_at(record, FIELD_NAME)) : "";
    return (struct go_function){name, table->text + start, end > start ? end - start : 0};
}
