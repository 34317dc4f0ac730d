#include "object/section_data.h"

#include <libdeflate.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zstd.h>

#include "util/buffer.h"

enum { COMPRESSED_BY_ZLIB = 1, COMPRESSED_BY_ZSTD = 2 };
/* Deflate cannot do better than this, and real sections come nowhere near it. */
enum { LARGEST_RATIO = 1032 };
#define LARGEST_MINI_DEBUG_INFO (256 * MIB)
#define HUGE_PAGE (2 * MIB)

struct compressed {
    uint32_t method;
    uint64_t size;
    struct bytes payload;
};

static struct compressed parse_header(const struct elf_file *file, const GElf_Shdr *section)
{
    struct cursor cursor = cursor_over(elf_file_section_bytes(file, section));
    struct compressed compressed = {.method = COMPRESSED_BY_ZLIB};
    if (section->sh_flags & SHF_COMPRESSED) {
        compressed.method = (uint32_t)cursor_unsigned(&cursor, file->address_size);
        compressed.size = cursor_unsigned(&cursor, file->address_size);
        cursor_skip(&cursor, file->address_size); /* alignment */
    } else {
        cursor_skip(&cursor, strlen("ZLIB"));
        compressed.size = __builtin_bswap64(cursor_u64(&cursor));
    }
    compressed.payload = cursor_bytes(&cursor, cursor_left(&cursor));
    return compressed;
}

static bool inflate_into(uint8_t *output, const struct compressed *input)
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

/* Faulting the output in page by page would take a good part of the time. */
static uint8_t *allocate_output(size_t size)
{
    if (size < HUGE_PAGE)
        return malloc(size);
    size_t rounded = (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    uint8_t *output = aligned_alloc(HUGE_PAGE, rounded);
    if (output)
        madvise(output, rounded, MADV_HUGEPAGE);
    return output;
}

struct error *section_data_init(struct section_data *data, const struct elf_file *file, const char *name)
{
    *data = (struct section_data){0};
    const GElf_Shdr *section = elf_file_section(file, name);
    if (!section)
        return NULL;
    if (!(section->sh_flags & SHF_COMPRESSED) && strcmp(elf_file_section_name(file, section), name) == 0) {
        data->bytes = elf_file_section_bytes(file, section);
        return NULL;
    }

    struct compressed input = parse_header(file, section);
    bool is_plausible = input.size && input.size / LARGEST_RATIO < input.payload.size;
    SCOPED_FREE uint8_t *output = is_plausible ? allocate_output(input.size) : NULL;
    if (!output || !inflate_into(output, &input))
        return error_create("%s: cannot decompress %s", file->contents.path, name);
    *data = (struct section_data){{TAKE(output), input.size}, .is_owned = true};
    return NULL;
}

void section_data_deinit(struct section_data *data)
{
    if (data->is_owned)
        free((void *)data->bytes.data);
    *data = (struct section_data){0};
}

struct error *mini_debug_info_open(const struct elf_file *file, struct elf_file **inner)
{
    *inner = NULL;
    struct bytes packed = elf_file_section_bytes(file, elf_file_section(file, ".gnu_debugdata"));
    if (!packed.size)
        return NULL;

    SCOPED(buffer_deinit) struct buffer image = {0};
    SCOPED(lzma_end) lzma_stream stream = {.next_in = packed.data, .avail_in = packed.size};
    lzma_ret status = lzma_stream_decoder(&stream, LARGEST_MINI_DEBUG_INFO, 0);
    while (status == LZMA_OK && image.size < LARGEST_MINI_DEBUG_INFO) {
        stream.next_out = buffer_reserve(&image, 64 * KIB);
        stream.avail_out = image.capacity - image.size;
        status = lzma_code(&stream, LZMA_FINISH);
        image.size = stream.total_out;
    }
    if (status != LZMA_STREAM_END)
        return error_create("%s: cannot decompress .gnu_debugdata", file->contents.path);
    SCOPED_FREE char *path = xformat("%s(.gnu_debugdata)", file->contents.path);
    return elf_file_open_owning((struct bytes){TAKE(image.data), image.size}, path, inner);
}
