#include "experiment/table.h"

static uint64_t load_number(const uint8_t *field, size_t width)
{
    return width == sizeof(uint32_t) ? *(const uint32_t *)field : *(const uint64_t *)field;
}

static void add_cell(struct column_builder *builder, const struct column *column, const uint8_t *field)
{
    if (column->encoding == COLUMN_BYTES) {
        const struct bytes *bytes = (const struct bytes *)field;
        buffer_append_varint(&builder->data, bytes->size);
        buffer_append(&builder->data, bytes->data, bytes->size);
        builder->used |= bytes->size != 0;
        return;
    }
    uint64_t value = load_number(field, column->width);
    buffer_append_varint(&builder->data,
                         column->encoding == COLUMN_DELTA ? zigzag_encode(value - builder->previous) : value);
    builder->previous = value;
    builder->used |= value != 0;
}

void table_builder_deinit(struct table_builder *builder)
{
    for (size_t i = 0; i < TABLE_MAX_COLUMNS; i++)
        buffer_deinit(&builder->columns[i].data);
}

void table_builder_add(struct table_builder *builder, const void *row)
{
    const struct column *columns = builder->schema->columns;
    builder->size = 0;
    for (size_t i = 0; columns[i].id; i++) {
        add_cell(&builder->columns[i], &columns[i], (const uint8_t *)row + columns[i].offset);
        builder->size += builder->columns[i].data.size;
    }
    builder->rows++;
}

void table_builder_finish(struct table_builder *builder, struct buffer *out)
{
    const struct column *columns = builder->schema->columns;
    buffer_append_varint(out, builder->rows);
    for (size_t i = 0; columns[i].id; i++) {
        struct column_builder *column = &builder->columns[i];
        if (column->used) {
            buffer_append_varint(out, columns[i].id);
            buffer_append_varint(out, columns[i].encoding);
            buffer_append_varint(out, column->data.size);
            buffer_append(out, column->data.data, column->data.size);
        }
        column->data.size = 0;
        column->previous = 0;
        column->used = false;
    }
    builder->rows = 0;
    builder->size = 0;
}

/* One field of every row. */
struct fields {
    uint8_t *first;
    size_t stride;
    size_t count;
    size_t width;
};

static void decode_bytes(struct cursor *data, struct fields fields)
{
    for (size_t row = 0; row < fields.count; row++)
        *(struct bytes *)(fields.first + row * fields.stride) = cursor_bytes(data, cursor_varint(data));
}

static void decode_numbers(struct cursor *data, bool delta, struct fields fields)
{
    uint64_t value = 0;
    for (size_t row = 0; row < fields.count; row++) {
        uint64_t stored = cursor_varint(data);
        value = delta ? value + zigzag_decode(stored) : stored;
        uint8_t *field = fields.first + row * fields.stride;
        if (fields.width == sizeof(uint64_t))
            *(uint64_t *)field = value;
        else if (value <= UINT32_MAX)
            *(uint32_t *)field = (uint32_t)value;
        else
            cursor_fail(data);
    }
}

static bool decode_column(const struct column *column, uint64_t encoding, struct bytes bytes, struct fields fields)
{
    if (encoding > COLUMN_BYTES || (encoding == COLUMN_BYTES) != (column->encoding == COLUMN_BYTES))
        return false;
    struct cursor data = cursor_over(bytes);
    fields.first += column->offset;
    fields.width = column->width;
    if (encoding == COLUMN_BYTES)
        decode_bytes(&data, fields);
    else
        decode_numbers(&data, encoding == COLUMN_DELTA, fields);
    return !data.failed && cursor_left(&data) == 0;
}

static const struct column *find_column(const struct schema *schema, uint64_t id)
{
    for (const struct column *column = schema->columns; column->id; column++)
        if (column->id == id)
            return column;
    return NULL;
}

struct error *table_decode(const struct schema *schema, struct bytes payload, struct buffer *rows)
{
    struct cursor cursor = cursor_over(payload);
    uint64_t count = cursor_varint(&cursor);
    if (cursor.failed || count == 0 || count > TABLE_MAX_ROWS)
        return error_create("a table must have 1 to %d rows", TABLE_MAX_ROWS);

    rows->size = 0;
    struct fields fields = {buffer_reserve(rows, count * schema->row_size), schema->row_size, count};
    rows->size = count * schema->row_size;
    memset(rows->data, 0, rows->size);

    while (cursor_left(&cursor)) {
        uint64_t id = cursor_varint(&cursor);
        uint64_t encoding = cursor_varint(&cursor);
        struct bytes bytes = cursor_bytes(&cursor, cursor_varint(&cursor));
        const struct column *column = find_column(schema, id);
        if (cursor.failed || (column && !decode_column(column, encoding, bytes, fields)))
            return error_create("column %llu is malformed", (unsigned long long)id);
    }
    return NULL;
}
