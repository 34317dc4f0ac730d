/* The codec of chunk payloads. Every payload is a table, stored by column; a schema maps its columns to the fields
 * of a row struct, so this one codec serves them all. */
#pragma once

#include "experiment/rows.h"
#include "util/buffer.h"
#include "util/error.h"

enum { TABLE_MAX_ROWS = 65536, TABLE_MAX_COLUMNS = 20 };

enum column_encoding {
    COLUMN_PLAIN = 0, /* varints */
    COLUMN_DELTA = 1, /* zigzag varints of the difference from the row before */
    COLUMN_BYTES = 2, /* a varint length and that many bytes; the field is a struct bytes */
};

struct column {
    uint8_t id; /* stored in files; 0 ends a schema's list */
    uint8_t encoding;
    uint8_t width;
    uint16_t offset;
};

struct schema {
    size_t row_size;
    struct column columns[TABLE_MAX_COLUMNS + 1];
};

/* NULL for a kind that this version does not know. */
const struct schema *schema_of(uint32_t chunk_kind);

struct column_builder {
    struct buffer data;
    uint64_t previous;
    bool used; /* some row is not 0 or empty */
};

struct table_builder {
    const struct schema *schema;
    uint32_t rows;
    size_t size;
    struct column_builder columns[TABLE_MAX_COLUMNS];
};

void table_builder_deinit(struct table_builder *builder);
void table_builder_add(struct table_builder *builder, const void *row);
/* Appends the payload to `out`, and empties the builder. */
void table_builder_finish(struct table_builder *builder, struct buffer *out);

/* Replaces `rows` with an array of the schema's row struct, whose byte fields point into `payload`. Unknown columns
 * are skipped, and absent ones read as 0. */
MUST_USE struct error *table_decode(const struct schema *schema, struct bytes payload, struct buffer *rows);
