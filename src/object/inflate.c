#include "object/inflate.h"

#define ZLIB_CONST
#include <libdeflate.h>
#include <zlib.h>
#include <zstd.h>

#include "object/mapped_pages.h"
#include "os/file.h"

#define PIECE_SIZE (256 * KIB)

bool inflate_to_memory(const struct compressed *input, uint8_t *output)
{
    if (input->method == COMPRESSED_BY_ZSTD)
        return ZSTD_decompress(output, input->size, input->payload.data, input->payload.size) == input->size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool ok = inflater && input->method == COMPRESSED_BY_ZLIB &&
              libdeflate_zlib_decompress(inflater, input->payload.data, input->payload.size, output, input->size,
                                         NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return ok;
}

struct sink {
    int fd;
    uint8_t *piece;
    uint64_t left;
};

static bool sink_write(struct sink *sink, size_t size)
{
    if (size > sink->left)
        return false;
    sink->left -= size;
    mapped_pages_trim();
    return fd_write_all(sink->fd, (struct bytes){sink->piece, size});
}

static bool stream_zlib(struct bytes payload, struct sink *sink)
{
    z_stream stream = {.next_in = payload.data};
    int status = inflateInit(&stream);
    while (status == Z_OK) {
        stream.avail_in = (uInt)MIN(payload.size - stream.total_in, PIECE_SIZE);
        stream.next_out = sink->piece;
        stream.avail_out = PIECE_SIZE;
        status = inflate(&stream, Z_NO_FLUSH);
        if (!sink_write(sink, PIECE_SIZE - stream.avail_out))
            status = Z_ERRNO;
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END;
}

static bool stream_zstd(struct bytes payload, struct sink *sink)
{
    ZSTD_DStream *stream = ZSTD_createDStream();
    ZSTD_inBuffer input = {payload.data, payload.size};
    bool ok = stream;
    while (ok && sink->left) {
        ZSTD_outBuffer output = {sink->piece, PIECE_SIZE};
        size_t before = input.pos;
        ok = !ZSTD_isError(ZSTD_decompressStream(stream, &output, &input)) && (output.pos || input.pos > before) &&
             sink_write(sink, output.pos);
    }
    ZSTD_freeDStream(stream);
    return ok;
}

bool inflate_to_file(const struct compressed *input, int fd)
{
    SCOPED_FREE uint8_t *piece = xmalloc(PIECE_SIZE);
    struct sink sink = {fd, piece, input->size};
    bool ok = input->method == COMPRESSED_BY_ZSTD
                  ? stream_zstd(input->payload, &sink)
                  : input->method == COMPRESSED_BY_ZLIB && stream_zlib(input->payload, &sink);
    return ok && !sink.left;
}
