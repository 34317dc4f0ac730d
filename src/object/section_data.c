#include "object/section_data.h"

#include <fcntl.h>
#include <lzma.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include "object/inflate.h"
#include "object/mapped_pages.h"
#include "os/file.h"

/* Deflate cannot do better than this, and real sections come nowhere near it. */
enum { LARGEST_RATIO = 1032 };
#define LARGEST_MINI_DEBUG_INFO (256 * MIB)
#define HUGE_PAGE (2 * MIB)
#define MEMORY_BUDGET (24 * MIB)
#define LARGEST_IN_MEMORY (12 * MIB)
#define SMALLEST_IN_FILE (256 * KIB)

/* Shared by all objects, since what it bounds is the memory of the process. */
static atomic_size_t bytes_in_memory;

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

static bool keep_in_memory(struct section_data *data, const struct compressed *input)
{
    SCOPED_FREE uint8_t *output = allocate_output(input->size);
    if (!output || !inflate_to_memory(input, output))
        return false;
    bytes_in_memory += input->size;
    *data = (struct section_data){{TAKE(output), input->size}, SECTION_IN_MEMORY};
    return true;
}

/* Gives -1 rather than take more than half of the free space, which the target may need. */
static int open_temporary_file(uint64_t size)
{
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/var/tmp";
    struct statvfs disk;
    struct rlimit limit;
    if (statvfs(folder, &disk) != 0 || size > disk.f_bavail * disk.f_frsize / 2 ||
        getrlimit(RLIMIT_FSIZE, &limit) != 0 || size > limit.rlim_cur)
        return -1;
    return open(folder, O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
}

static bool keep_in_file(struct section_data *data, const struct compressed *input)
{
    SCOPED_FD int fd = open_temporary_file(input->size);
    struct bytes mapping =
        fd >= 0 && inflate_to_file(input, fd) ? mapped_pages_map(fd, input->size) : (struct bytes){0};
    if (mapping.size)
        *data = (struct section_data){mapping, SECTION_IN_TEMPORARY_FILE};
    return mapping.size;
}

static bool decompress(struct section_data *data, const struct compressed *input)
{
    if (!input->size || input->size / LARGEST_RATIO >= input->payload.size)
        return false;
    bool fits = input->size < SMALLEST_IN_FILE ||
                (input->size <= LARGEST_IN_MEMORY && bytes_in_memory + input->size <= MEMORY_BUDGET);
    bool ok = (!fits && keep_in_file(data, input)) || keep_in_memory(data, input);
    mapped_pages_release(input->payload);
    return ok;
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
    return decompress(data, &input) ? NULL : error_create("%s: cannot decompress %s", file->contents.path, name);
}

void section_data_deinit(struct section_data *data)
{
    if (data->storage == SECTION_IN_MEMORY) {
        bytes_in_memory -= data->bytes.size;
        free((void *)data->bytes.data);
    } else if (data->storage == SECTION_IN_TEMPORARY_FILE) {
        mapped_pages_unmap(data->bytes);
    }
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
