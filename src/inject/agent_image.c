#include "inject/agent_image.h"

#include <errno.h>
#include <sys/mman.h>

#include "arch/host.h"
#include "object/elf_file.h"
#include "os/file.h"
#include "os/process.h"

enum { STACK_SIZE = 16 * 1024, MAX_IMAGE_SIZE = 64 * 1024 * 1024 };

/* In a process, the stack comes first, then all that is constant, then the variables. */
struct agent_image {
    struct elf_file *file;
    uint8_t *memory; /* as it is loaded, but not relocated */
    size_t constant_size;
    size_t filled_size; /* zeros follow, which a new mapping has already */
    size_t size;
};

static bool lay_out(struct agent_image *image)
{
    vec_for(segment, &image->file->segments) {
        if (segment->p_type != PT_LOAD)
            continue;
        struct bytes contents = elf_file_range(image->file, segment->p_offset, segment->p_filesz);
        if (segment->p_vaddr > MAX_IMAGE_SIZE || segment->p_memsz > MAX_IMAGE_SIZE || !contents.size ||
            contents.size > segment->p_memsz)
            return false;
        size_t size = MAX(image->filled_size, arch_whole_pages(segment->p_vaddr + contents.size));
        image->memory = xreallocarray(image->memory, size, 1);
        memset(image->memory + image->filled_size, 0, size - image->filled_size);
        memcpy(image->memory + segment->p_vaddr, contents.data, contents.size);
        image->filled_size = size;
        image->size = MAX(image->size, arch_whole_pages(segment->p_vaddr + segment->p_memsz));
        if (!(segment->p_flags & PF_W))
            image->constant_size = size;
    }
    return image->constant_size && image->constant_size < image->size && image->file->header.e_entry;
}

struct error *agent_image_open(int fd, const char *path, struct agent_image **image)
{
    struct elf_file *file;
    TRY(elf_file_open_fd(fd, path, &file));
    struct agent_image *self = xcalloc(1, sizeof *self);
    self->file = file;
    if (!lay_out(self)) {
        agent_image_destroy(self);
        return error_advise(error_create("%s is not sonde's agent", path), "Build or install sonde again.");
    }
    *image = self;
    return NULL;
}

void agent_image_destroy(struct agent_image *image)
{
    if (!image)
        return;
    elf_file_destroy(image->file);
    free(image->memory);
    free(image);
}

/* Any other relocation is of a weak symbol, which stays 0. */
static void relocate(const struct agent_image *image, uint8_t *memory, uint64_t address)
{
    struct cursor cursor = cursor_over(elf_file_section_bytes(image->file, elf_file_section(image->file, ".rela.dyn")));
    while (cursor_left(&cursor)) {
        uint64_t offset = cursor_u64(&cursor);
        uint64_t info = cursor_u64(&cursor);
        uint64_t value = address + cursor_u64(&cursor);
        if (ELF64_R_TYPE(info) == ARCH_RELOCATION_RELATIVE && offset <= image->filled_size - sizeof value)
            memcpy(memory + offset, &value, sizeof value);
    }
}

/* 0 if there is none. */
static uint64_t find_copy(const struct agent_image *image, const struct tracee *tracee)
{
    SCOPED(buffer_deinit) struct buffer maps = {0};
    file_read(&maps, "/proc/%d/maps", tracee->tid);
    SCOPED_FREE uint8_t *found = xmalloc(image->constant_size);
    struct process_mapping line;
    for (char *text = (char *)buffer_text(&maps); process_next_mapping(&text, &line);)
        if (line.is_executable && !line.inode && line.end - line.start == image->constant_size &&
            tracee_read(tracee, line.start, found, image->constant_size) &&
            memcmp(found, image->memory, image->constant_size) == 0)
            return line.start;
    return 0;
}

static long map_zeros(struct tracee *tracee, long address, size_t size, long protection)
{
    long flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0);
    return tracee_syscall(tracee, SYS_mmap, (struct syscall_arguments){address, (long)size, protection, flags, -1});
}

/* The code goes last, so that a copy which is found again is whole. */
static bool fill(const struct agent_image *image, const struct tracee *tracee, uint64_t address)
{
    SCOPED_FREE uint8_t *memory = xmemdup(image->memory, image->filled_size);
    relocate(image, memory, address);
    size_t split = image->constant_size;
    return tracee_write(tracee, address + split, memory + split, image->filled_size - split) &&
           tracee_write(tracee, address, memory, split);
}

long agent_image_place(const struct agent_image *image, struct tracee *tracee)
{
    long address = (long)find_copy(image, tracee);
    if (address)
        return address;
    long start = map_zeros(tracee, 0, STACK_SIZE + image->size, PROT_READ | PROT_WRITE);
    if (start < 0)
        return start;
    address = start + STACK_SIZE;
    /* A new mapping and not mprotect, since a policy may forbid code that has been writable. */
    long result = map_zeros(tracee, address, image->constant_size, PROT_READ | PROT_EXEC);
    if (result >= 0 && fill(image, tracee, (uint64_t)address))
        return address;
    agent_image_remove(image, tracee, (uint64_t)address);
    return result < 0 ? result : -EIO;
}

void agent_image_remove(const struct agent_image *image, struct tracee *tracee, uint64_t address)
{
    tracee_syscall(tracee, SYS_munmap,
                   (struct syscall_arguments){(long)address - STACK_SIZE, (long)(STACK_SIZE + image->size)});
}

long agent_image_call(const struct agent_image *image, struct tracee *tracee, uint64_t address, long request,
                      long argument)
{
    return tracee_call(tracee, address + image->file->header.e_entry, address, request, argument);
}
