#include "experiment/writer.h"

#include <errno.h>

#include "base/clock.h"
#include "experiment/chunk.h"
#include "experiment/table.h"
#include "util/id_map.h"
#include "util/string_pool.h"

/* A table is sealed into a chunk when it reaches this size, and a text is cut to it, which keeps every chunk well
 * under CHUNK_MAX_SIZE. */
#define SEAL_SIZE (8 * MIB)
/* A traced program waits while its calls are compressed, so they go out in small chunks, which also stay in the cache.
 */
#define CALLS_SEAL_SIZE (256 * KIB)

struct pending_table {
    struct table_builder builder;
    struct chunk_header header;
    uint32_t total_rows;
};

struct writer {
    struct output output;
    enum output_mode mode;
    struct error *failure;

    /* In the order of writing: one table for each kind of chunk, then one for each kind of event. */
    struct pending_table tables[CHUNK_KIND_COUNT + EVENT_KIND_COUNT];
    struct string_pool strings;
    struct string_pool functions; /* the bytes of each function_row */
    struct string_pool probes;

    struct chunk_codec codec;
    struct buffer payload;
    struct buffer sealed;
};

struct error *writer_open(const char *path, enum output_mode mode, struct writer **writer)
{
    struct output output;
    TRY(output_open(&output, path, mode));
    struct writer *self = *writer = xcalloc(1, sizeof *self);
    self->output = output;
    self->mode = mode;
    for (uint32_t i = 0; i < COUNT_OF(self->tables); i++) {
        bool is_of_events = i >= CHUNK_KIND_COUNT;
        uint32_t kind = is_of_events ? CHUNK_EVENTS : i;
        self->tables[i].builder.schema = schema_of(kind);
        self->tables[i].header =
            (struct chunk_header){kind, is_of_events ? i - CHUNK_KIND_COUNT : 0, .first_time = TIME_NEVER};
    }
    if (mode != OUTPUT_EXTEND)
        file_header_append(&self->sealed);
    return NULL;
}

void writer_destroy(struct writer *writer)
{
    output_close(&writer->output);
    error_destroy(writer->failure);
    for (size_t i = 0; i < COUNT_OF(writer->tables); i++)
        table_builder_deinit(&writer->tables[i].builder);
    string_pool_deinit(&writer->strings);
    string_pool_deinit(&writer->functions);
    string_pool_deinit(&writer->probes);
    chunk_codec_deinit(&writer->codec);
    buffer_deinit(&writer->payload);
    buffer_deinit(&writer->sealed);
    free(writer);
}

void writer_discard(struct writer *writer)
{
    output_discard(&writer->output);
    writer_destroy(writer);
}

const struct output *writer_output(const struct writer *writer)
{
    return &writer->output;
}

static void seal_tables(struct writer *writer)
{
    for (size_t i = 0; i < COUNT_OF(writer->tables); i++) {
        struct pending_table *table = &writer->tables[i];
        if (table->builder.rows == 0)
            continue;
        writer->payload.size = 0;
        table_builder_finish(&table->builder, &writer->payload);
        table->header.first_time = MIN(table->header.first_time, table->header.last_time);
        chunk_append(&writer->codec, table->header, buffer_bytes(&writer->payload), &writer->sealed);
        table->header.first_time = TIME_NEVER;
        table->header.last_time = 0;
    }
}

static void write_sealed(struct writer *writer, bool wait)
{
    if (!writer->failure && writer->sealed.size) {
        struct error *err = output_append(&writer->output, buffer_bytes(&writer->sealed), wait);
        if (err && error_code(err) == EAGAIN && !wait) {
            error_destroy(err);
            return;
        }
        writer->failure = err;
    }
    writer->sealed.size = 0;
}

static uint32_t add_row(struct writer *writer, size_t index, const void *row)
{
    struct pending_table *table = &writer->tables[index];
    table_builder_add(&table->builder, row);
    size_t seal_size = index == CHUNK_CALLS || index == CHUNK_HEAP ? CALLS_SEAL_SIZE : SEAL_SIZE;
    if (table->builder.rows == TABLE_MAX_ROWS || table->builder.size >= seal_size) {
        seal_tables(writer);
        write_sealed(writer, false);
    }
    return ++table->total_rows;
}

static uint32_t add_timed_row(struct writer *writer, size_t index, const void *row, uint64_t time, uint64_t duration)
{
    struct chunk_header *header = &writer->tables[index].header;
    header->first_time = MIN(header->first_time, time);
    header->last_time = MAX(header->last_time, time + duration);
    return add_row(writer, index, row);
}

static struct bytes bounded(struct bytes text)
{
    return (struct bytes){text.data, MIN(text.size, SEAL_SIZE)};
}

uint32_t writer_add_object(struct writer *writer, struct object_row row)
{
    return add_row(writer, CHUNK_OBJECTS, &row);
}

uint32_t writer_add_frame(struct writer *writer, struct frame_row row)
{
    return add_row(writer, CHUNK_FRAMES, &row);
}

uint32_t writer_add_stack(struct writer *writer, struct stack_row row)
{
    return add_row(writer, CHUNK_STACKS, &row);
}

uint32_t writer_add_process(struct writer *writer, struct process_row row)
{
    return add_timed_row(writer, CHUNK_PROCESSES, &row, row.time, 0);
}

uint32_t writer_add_thread(struct writer *writer, struct thread_row row)
{
    return add_timed_row(writer, CHUNK_THREADS, &row, row.time, 0);
}

void writer_add_mapping(struct writer *writer, struct mapping_row row)
{
    add_timed_row(writer, CHUNK_MAPPINGS, &row, row.time, 0);
}

uint32_t writer_add_lock(struct writer *writer, struct lock_row row)
{
    return add_row(writer, CHUNK_LOCKS, &row);
}

void writer_add_deadlock(struct writer *writer, struct deadlock_row row)
{
    add_row(writer, CHUNK_DEADLOCKS, &row);
}

void writer_add_metric(struct writer *writer, struct metric_row row)
{
    add_row(writer, CHUNK_METRICS, &row);
}

void writer_add_fact(struct writer *writer, struct fact_row row)
{
    row.text = bounded(row.text);
    add_timed_row(writer, CHUNK_FACTS, &row, row.time, 0);
}

void writer_add_event(struct writer *writer, enum event_kind kind, const struct event *event)
{
    add_timed_row(writer, CHUNK_KIND_COUNT + (size_t)kind, event, event->time, event->duration);
}

void writer_add_resources(struct writer *writer, const struct resource_row *row)
{
    add_timed_row(writer, CHUNK_RESOURCES, row, row->time - row->duration, row->duration);
}

void writer_add_heap(struct writer *writer, const struct heap_row *row)
{
    add_timed_row(writer, CHUNK_HEAP, row, row->time, row->duration);
}

void writer_add_calls(struct writer *writer, const struct calls_row *row)
{
    add_timed_row(writer, CHUNK_CALLS, row, row->time, row->duration);
}

/* The ID of the row that `key` stands for in `pool`, adding `row` to the table if it is new. */
static uint32_t intern_row(struct writer *writer, struct string_pool *pool, struct bytes key, size_t index,
                           const void *row)
{
    uint32_t id = string_pool_intern(pool, key) + 1;
    if (id > writer->tables[index].total_rows)
        add_row(writer, index, row);
    return id;
}

void writer_add_probe(struct writer *writer, struct probe_row row)
{
    row.function = bounded(row.function);
    SCOPED(buffer_deinit) struct buffer key = {0};
    buffer_append_varint(&key, id_pair(row.frame, row.state));
    buffer_append(&key, row.function.data, row.function.size);
    buffer_append_byte(&key, '\0');
    buffer_append(&key, row.object.data, row.object.size);
    intern_row(writer, &writer->probes, buffer_bytes(&key), CHUNK_PROBES, &row);
}

uint32_t writer_find_string(const struct writer *writer, struct bytes text)
{
    return string_pool_find(&writer->strings, text) + 1;
}

const char *writer_string(const struct writer *writer, uint32_t id)
{
    return id ? string_pool_text(&writer->strings, id - 1) : "";
}

uint32_t writer_add_string(struct writer *writer, struct bytes text)
{
    struct string_row row = {bounded(text)};
    return row.text.size ? intern_row(writer, &writer->strings, row.text, CHUNK_STRINGS, &row) : 0;
}

static uint32_t intern_function(struct writer *writer, const struct source_frame *name)
{
    struct function_row row = {.line = name->declared_line};
    row.name = writer_add_string(writer, text_bytes(name->function));
    row.file = writer_add_string(writer, text_bytes(name->declared_file));
    return intern_row(writer, &writer->functions, (struct bytes){(const uint8_t *)&row, sizeof row}, CHUNK_FUNCTIONS,
                      &row);
}

void writer_name_frame(struct writer *writer, uint32_t frame, struct source_frames names)
{
    for (uint32_t depth = 0; depth < names.count; depth++) {
        const struct source_frame *name = &names.items[depth];
        struct name_row row = {.frame = frame, .depth = depth, .line = name->line};
        row.function = intern_function(writer, name);
        row.file = writer_add_string(writer, text_bytes(name->file));
        add_row(writer, CHUNK_NAMES, &row);
    }
}

static struct error *outcome(const struct writer *writer)
{
    return writer->failure ? error_create("%s", error_message(writer->failure)) : NULL;
}

struct error *writer_flush(struct writer *writer)
{
    seal_tables(writer);
    write_sealed(writer, false);
    return outcome(writer);
}

struct error *writer_finish(struct writer *writer, uint64_t time)
{
    seal_tables(writer);
    if (writer->mode != OUTPUT_EXTEND) {
        struct chunk_header end = {.kind = CHUNK_END, .last_time = time};
        chunk_append(&writer->codec, end, (struct bytes){0}, &writer->sealed);
    }
    write_sealed(writer, true);
    return outcome(writer);
}
