/* The framing of an experiment file: its header, and the checksummed, compressed chunks that follow. */
#pragma once

#include "experiment/rows.h"
#include "util/buffer.h"
#include "util/error.h"

enum { FORMAT_VERSION = 1, FILE_HEADER_SIZE = 16, CHUNK_HEADER_SIZE = 40 };

#define CHUNK_MAX_SIZE (64 * MIB)

struct chunk_header {
    uint32_t kind;
    uint32_t subkind; /* for events, their kind */
    uint32_t stored_size;
    uint32_t raw_size;
    uint64_t first_time;
    uint64_t last_time;
    uint32_t checksum; /* of the stored payload */
};

struct chunk {
    struct chunk_header header;
    uint64_t offset; /* of its header in the file */
};

static inline uint64_t chunk_end(const struct chunk *chunk)
{
    return chunk->offset + CHUNK_HEADER_SIZE + chunk->header.stored_size;
}

void file_header_append(struct buffer *out);
/* Whether it starts as an experiment does, whatever follows. */
bool file_has_magic(int fd);
/* Fails unless the file is an experiment of a version that this program reads. */
MUST_USE struct error *file_header_check(int fd, uint32_t *version);

/* Compression state and scratch space, for one thread. A zeroed one is ready. */
struct chunk_codec {
    void *compressor;
    void *decompressor;
    struct buffer stored;
    struct buffer raw;
};

void chunk_codec_deinit(struct chunk_codec *codec);
/* Appends a whole chunk to `out`. Of `header`, the kinds and times are used. */
void chunk_append(struct chunk_codec *codec, struct chunk_header header, struct bytes payload, struct buffer *out);

enum chunk_search {
    CHUNK_FOUND,
    CHUNK_AT_END,  /* the file ends at `offset` */
    CHUNK_TORN,    /* the file ends inside the chunk */
    CHUNK_DAMAGED, /* what is there is no chunk header */
};

enum chunk_search chunk_find(int fd, uint64_t offset, uint64_t file_size, struct chunk *chunk);
/* Reads the stored payload and verifies it. */
MUST_USE struct error *chunk_verify(struct chunk_codec *codec, int fd, const struct chunk *chunk);
/* Also decompresses it. `payload` is valid until the codec's next use. */
MUST_USE struct error *chunk_read(struct chunk_codec *codec, int fd, const struct chunk *chunk, struct bytes *payload);
