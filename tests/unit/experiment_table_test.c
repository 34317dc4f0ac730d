#include "unit.h"

#include "experiment/table.h"

#define BYTES(...) ((struct bytes){(const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})})

static void fill_row(const struct schema *schema, uint8_t *row, uint64_t *seed, uint64_t blank_columns)
{
    static const uint8_t TEXT[] = "any\0bytes;\n\xff\x1b at all";
    for (const struct column *column = schema->columns; column->id; column++) {
        uint64_t value = blank_columns >> column->id & 1 ? 0 : next_random_of_any_width(seed);
        if (column->encoding == COLUMN_BYTES)
            *(struct bytes *)(row + column->offset) = (struct bytes){TEXT, value % sizeof TEXT};
        else
            memcpy(row + column->offset, &value, column->width);
    }
}

static void assert_same_row(const struct schema *schema, const uint8_t *a, const uint8_t *b)
{
    for (const struct column *column = schema->columns; column->id; column++) {
        if (column->encoding == COLUMN_BYTES)
            assert_true(
                bytes_equal(*(const struct bytes *)(a + column->offset), *(const struct bytes *)(b + column->offset)));
        else
            assert_memory_equal(a + column->offset, b + column->offset, column->width);
    }
}

/* Returns the rows, and appends their payload. */
static uint8_t *encode_random_table(struct table_builder *builder, size_t count, uint64_t *seed, struct buffer *payload)
{
    const struct schema *schema = builder->schema;
    uint8_t *rows = xcalloc(count, schema->row_size);
    uint64_t blank_columns = next_random(seed);
    blank_columns &= next_random(seed);
    for (size_t i = 0; i < count; i++) {
        fill_row(schema, rows + i * schema->row_size, seed, blank_columns);
        table_builder_add(builder, rows + i * schema->row_size);
    }
    table_builder_finish(builder, payload);
    return rows;
}

static void every_table_round_trips(void **state)
{
    uint64_t seed = 3;
    SCOPED(buffer_deinit) struct buffer payload = {0};
    SCOPED(buffer_deinit) struct buffer decoded = {0};
    for (uint32_t kind = 0; kind < CHUNK_KIND_COUNT; kind++) {
        SCOPED(table_builder_deinit) struct table_builder builder = {.schema = schema_of(kind)};
        for (int round = 0; builder.schema && round < 50; round++) {
            size_t count = 1 + next_random(&seed) % 200;
            payload.size = 0;
            SCOPED_FREE uint8_t *rows = encode_random_table(&builder, count, &seed, &payload);
            assert_ok(table_decode(builder.schema, buffer_bytes(&payload), &decoded));
            assert_int_equal(decoded.size, count * builder.schema->row_size);
            for (size_t at = 0; at < decoded.size; at += builder.schema->row_size)
                assert_same_row(builder.schema, rows + at, decoded.data + at);
        }
    }
}

static void a_payload_has_the_documented_bytes(void **state)
{
    SCOPED(table_builder_deinit) struct table_builder builder = {.schema = schema_of(CHUNK_THREADS)};
    table_builder_add(&builder, &(struct thread_row){.tid = 300, .process = 1});
    table_builder_add(&builder, &(struct thread_row){.tid = 299, .process = 1});
    SCOPED(buffer_deinit) struct buffer payload = {0};
    table_builder_finish(&builder, &payload);
    assert_true(bytes_equal(buffer_bytes(&payload), BYTES(2, 1, 1, 3, 0xd8, 0x04, 0x01, 2, 1, 2, 2, 0)));
}

static void unknown_columns_are_skipped_and_either_encoding_is_read(void **state)
{
    SCOPED(buffer_deinit) struct buffer rows = {0};
    assert_ok(table_decode(schema_of(CHUNK_THREADS), BYTES(2, 99, 77, 3, 0xff, 0xff, 0xff, 1, 0, 2, 7, 8), &rows));
    const struct thread_row *threads = (const struct thread_row *)rows.data;
    assert_int_equal(threads[0].tid, 7);
    assert_int_equal(threads[1].tid, 8);
    assert_int_equal(threads[1].process, 0);
}

static void malformed_tables_are_refused(void **state)
{
    SCOPED(buffer_deinit) struct buffer rows = {0};
    const struct schema *schema = schema_of(CHUNK_THREADS);
    assert_error_mentions(table_decode(schema, BYTES(0xff, 0xff, 0xff, 0x7f), &rows), "rows");
    assert_error_mentions(table_decode(schema, BYTES(2, 1, 0, 1, 7), &rows), "column 1");
    assert_error_mentions(table_decode(schema, BYTES(1, 1, 0, 2, 7, 8), &rows), "column 1");
    assert_error_mentions(table_decode(schema, BYTES(1, 1, 2, 2, 1, 'a'), &rows), "column 1");
    assert_error_mentions(table_decode(schema, BYTES(1, 1, 0, 5, 0x80, 0x80, 0x80, 0x80, 0x10), &rows), "column 1");
}

static void a_mangled_table_gives_whole_rows_or_an_error(void **state)
{
    uint64_t seed = 4;
    SCOPED(buffer_deinit) struct buffer payload = {0};
    SCOPED(buffer_deinit) struct buffer decoded = {0};
    SCOPED(table_builder_deinit) struct table_builder builder = {.schema = schema_of(CHUNK_FACTS)};
    for (int round = 0; round < 5000; round++) {
        payload.size = 0;
        free(encode_random_table(&builder, 5, &seed, &payload));
        size_t place = next_random(&seed) % payload.size;
        payload.data[place] = (uint8_t)next_random(&seed);
        SCOPED(error_release) struct error *err = table_decode(builder.schema, buffer_bytes(&payload), &decoded);
        const struct fact_row *facts = (const struct fact_row *)decoded.data;
        for (size_t i = 0; !err && i < decoded.size / sizeof *facts; i++)
            assert_true(!facts[i].text.size || facts[i].text.data + facts[i].text.size <= payload.data + payload.size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_table_round_trips),
        cmocka_unit_test(a_payload_has_the_documented_bytes),
        cmocka_unit_test(unknown_columns_are_skipped_and_either_encoding_is_read),
        cmocka_unit_test(malformed_tables_are_refused),
        cmocka_unit_test(a_mangled_table_gives_whole_rows_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
