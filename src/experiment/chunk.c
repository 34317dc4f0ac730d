#include "experiment/chunk.h"

#include <errno.h>
#include <xxhash.h>
#include <zstd.h>

#include "os/file.h"

/* The high bit and the line ending show up a transfer that treated the file as text. */
static const uint8_t MAGIC[8] = {0x89, 'S', 'O', 'N', 'D', 'E', '\r', '\n'};

enum {
    COMPRESSION_LEVEL = 3,
    MIN_COMPRESSED_SIZE = 512, /* below this, setting up zstd costs more than it saves */
};

static uint32_t checksum_of(const uint8_t *data, size_t size)
{
    return (uint32_t)XXH3_64bits(data, size);
}

/* The host is little-endian, as cursor.h asserts. */
static void append_u32(struct buffer *out, uint32_t value)
{
    buffer_append(out, &value, sizeof value);
}

static void append_u64(struct buffer *out, uint64_t value)
{
    buffer_append(out, &value, sizeof value);
}

/* Both kinds of header end with the checksum of their other bytes. */
static void seal_header(struct buffer *out, size_t start)
{
    append_u32(out, checksum_of(out->data + start, out->size - start));
}

static bool header_is_sealed(struct cursor *header)
{
    uint32_t expected = checksum_of(header->data, header->position);
    return cursor_u32(header) == expected && !header->failed;
}

void file_header_append(struct buffer *out)
{
    size_t start = out->size;
    buffer_append(out, MAGIC, sizeof MAGIC);
    append_u32(out, FORMAT_VERSION);
    seal_header(out, start);
}

bool file_has_magic(int fd)
{
    uint8_t bytes[sizeof MAGIC];
    return fd_read_at(fd, bytes, sizeof bytes, 0) == sizeof bytes && memcmp(bytes, MAGIC, sizeof MAGIC) == 0;
}

struct error *file_header_check(int fd, uint32_t *version)
{
    uint8_t bytes[FILE_HEADER_SIZE];
    long size = fd_read_at(fd, bytes, sizeof bytes, 0);
    if (size < 0)
        return error_from_errno(errno, "cannot read it");
    if (size == 0)
        return error_create("the file is empty");
    if (memcmp(bytes, MAGIC, MIN((size_t)size, sizeof MAGIC)) != 0)
        return error_advise(error_create("not a sonde experiment"), "Make one with: sonde record -- COMMAND");
    if (size < FILE_HEADER_SIZE)
        return error_create("the file is truncated inside its header");

    struct cursor header = cursor_over((struct bytes){bytes, sizeof bytes});
    cursor_skip(&header, sizeof MAGIC);
    *version = cursor_u32(&header);
    if (!header_is_sealed(&header) || *version == 0)
        return error_create("the file's header is damaged");
    if (*version > FORMAT_VERSION)
        return error_advise(error_create("format version %u is newer than this sonde, which reads up to version %d",
                                         *version, FORMAT_VERSION),
                            "Open it with a newer sonde.");
    return NULL;
}

void chunk_codec_deinit(struct chunk_codec *codec)
{
    ZSTD_freeCCtx(codec->compressor);
    ZSTD_freeDCtx(codec->decompressor);
    buffer_deinit(&codec->stored);
    buffer_deinit(&codec->raw);
    *codec = (struct chunk_codec){0};
}

static void tune(ZSTD_CCtx *compressor, uint32_t kind)
{
    ZSTD_CCtx_reset(compressor, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel,
                           kind == CHUNK_CALLS || kind == CHUNK_HEAP ? 1 : COMPRESSION_LEVEL);
    if (kind != CHUNK_CALLS)
        return;
    /* Half of these is the noise of a clock, where short matches take long to find and save nothing. */
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_minMatch, 7);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, 12);
}

/* Gives the payload itself unless compression makes it smaller. */
static struct bytes compress(struct chunk_codec *codec, uint32_t kind, struct bytes payload)
{
    if (payload.size < MIN_COMPRESSED_SIZE)
        return payload;
    if (!codec->compressor)
        codec->compressor = ZSTD_createCCtx();
    if (!codec->compressor)
        return payload;
    codec->stored.size = 0;
    size_t room = ZSTD_compressBound(payload.size);
    uint8_t *data = buffer_reserve(&codec->stored, room);
    tune(codec->compressor, kind);
    size_t size = ZSTD_compress2(codec->compressor, data, room, payload.data, payload.size);
    return ZSTD_isError(size) || size >= payload.size ? payload : (struct bytes){data, size};
}

void chunk_append(struct chunk_codec *codec, struct chunk_header header, struct bytes payload, struct buffer *out)
{
    struct bytes stored = compress(codec, header.kind, payload);
    size_t start = out->size;
    append_u32(out, header.kind);
    append_u32(out, header.subkind);
    append_u32(out, (uint32_t)stored.size);
    append_u32(out, (uint32_t)payload.size);
    append_u64(out, header.first_time);
    append_u64(out, header.last_time);
    append_u32(out, checksum_of(stored.data, stored.size));
    seal_header(out, start);
    buffer_append(out, stored.data, stored.size);
}

enum chunk_search chunk_find(int fd, uint64_t offset, uint64_t file_size, struct chunk *chunk)
{
    if (offset >= file_size)
        return CHUNK_AT_END;
    uint8_t bytes[CHUNK_HEADER_SIZE];
    long size = fd_read_at(fd, bytes, sizeof bytes, offset);
    if (size < CHUNK_HEADER_SIZE)
        return size < 0 ? CHUNK_DAMAGED : CHUNK_TORN;

    struct cursor cursor = cursor_over((struct bytes){bytes, sizeof bytes});
    struct chunk_header *header = &chunk->header;
    chunk->offset = offset;
    header->kind = cursor_u32(&cursor);
    header->subkind = cursor_u32(&cursor);
    header->stored_size = cursor_u32(&cursor);
    header->raw_size = cursor_u32(&cursor);
    header->first_time = cursor_u64(&cursor);
    header->last_time = cursor_u64(&cursor);
    header->checksum = cursor_u32(&cursor);
    if (!header_is_sealed(&cursor) || header->raw_size > CHUNK_MAX_SIZE || header->stored_size > header->raw_size)
        return CHUNK_DAMAGED;
    return chunk_end(chunk) > file_size ? CHUNK_TORN : CHUNK_FOUND;
}

struct error *chunk_verify(struct chunk_codec *codec, int fd, const struct chunk *chunk)
{
    size_t size = chunk->header.stored_size;
    codec->stored.size = 0;
    long count = fd_read_at(fd, buffer_reserve(&codec->stored, size), size, chunk->offset + CHUNK_HEADER_SIZE);
    if (count < 0)
        return error_from_errno(errno, "cannot read it");
    if ((size_t)count != size || checksum_of(codec->stored.data, size) != chunk->header.checksum)
        return error_create("wrong checksum");
    codec->stored.size = size;
    return NULL;
}

struct error *chunk_read(struct chunk_codec *codec, int fd, const struct chunk *chunk, struct bytes *payload)
{
    TRY(chunk_verify(codec, fd, chunk));
    size_t size = chunk->header.raw_size;
    *payload = buffer_bytes(&codec->stored);
    if (payload->size == size)
        return NULL;

    if (!codec->decompressor)
        codec->decompressor = ZSTD_createDCtx();
    if (!codec->decompressor)
        return error_from_errno(ENOMEM, "cannot decompress it");
    uint8_t *raw = buffer_reserve(&codec->raw, size);
    if (ZSTD_decompressDCtx(codec->decompressor, raw, size, payload->data, payload->size) != size)
        return error_create("it does not decompress to its stated size");
    *payload = (struct bytes){raw, size};
    return NULL;
}
