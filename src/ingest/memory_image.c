#include "ingest/memory_image.h"

#include <elf.h>

#include "os/file.h"
#include "os/process.h"

#define MAX_IMAGE_SIZE (512 * MIB)
enum { MAX_SEGMENTS = 64 };

struct layout {
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    uint64_t bias;
};

/* Where the start of the file that is mapped at `address` is mapped, or 0. */
static uint64_t find_file_start(pid_t pid, uint64_t address)
{
    SCOPED(buffer_deinit) struct buffer maps = {0};
    if (!file_read(&maps, "/proc/%d/maps", pid))
        return 0;
    struct process_mapping first = {0};
    struct process_mapping mapping;
    for (char *text = (char *)buffer_text(&maps); process_next_mapping(&text, &mapping);) {
        /* Small objects map their first page more than once. */
        if (mapping.inode && mapping.offset == 0 && mapping.inode != first.inode)
            first = mapping;
        if (address < mapping.end)
            return address >= mapping.start && mapping.inode == first.inode ? first.start : 0;
    }
    return 0;
}

static bool read_layout(pid_t pid, uint64_t start, struct layout *layout)
{
    Elf64_Ehdr *header = &layout->header;
    if (process_read_memory(pid, start, header, sizeof *header) != sizeof *header ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_phnum > MAX_SEGMENTS)
        return false;
    size_t size = header->e_phnum * sizeof(Elf64_Phdr);
    if (process_read_memory(pid, start + header->e_phoff, layout->segments, size) != size)
        return false;
    for (size_t i = 0; i < header->e_phnum; i++) {
        if (layout->segments[i].p_type == PT_LOAD) {
            layout->bias = start - (layout->segments[i].p_vaddr - layout->segments[i].p_offset);
            return true;
        }
    }
    return false;
}

static bool copy_segment(pid_t pid, const struct layout *layout, const Elf64_Phdr *segment, struct buffer *image)
{
    if (segment->p_offset > MAX_IMAGE_SIZE || segment->p_filesz > MAX_IMAGE_SIZE - segment->p_offset)
        return false;
    size_t end = segment->p_offset + segment->p_filesz;
    size_t added = end > image->size ? end - image->size : 0;
    memset(buffer_reserve(image, added), 0, added);
    image->size += added;
    return process_read_memory(pid, layout->bias + segment->p_vaddr, image->data + segment->p_offset,
                               segment->p_filesz) == segment->p_filesz;
}

static bool is_relocated_by_loader(int64_t tag)
{
    return tag == DT_SYMTAB || tag == DT_STRTAB || tag == DT_HASH || tag == DT_GNU_HASH || tag == DT_PLTGOT ||
           tag == DT_RELA || tag == DT_JMPREL || tag == DT_VERSYM;
}

/* glibc's loader turns the addresses in the dynamic section into run-time ones. */
static void undo_relocation(const struct layout *layout, const Elf64_Phdr *dynamic, struct buffer *image)
{
    struct cursor cursor = cursor_over(buffer_bytes(image));
    cursor_seek(&cursor, dynamic->p_offset);
    for (size_t i = 0; i < dynamic->p_filesz / sizeof(Elf64_Dyn) && !cursor.failed; i++) {
        int64_t tag = (int64_t)cursor_u64(&cursor);
        uint64_t address = cursor_u64(&cursor);
        if (!cursor.failed && is_relocated_by_loader(tag) && address >= layout->bias) {
            address -= layout->bias;
            memcpy(image->data + cursor.position - sizeof address, &address, sizeof address);
        }
    }
}

bool memory_image_read(pid_t pid, uint64_t address, struct buffer *image)
{
    struct layout layout;
    uint64_t start = find_file_start(pid, address);
    if (!start || !read_layout(pid, start, &layout))
        return false;
    const Elf64_Phdr *end = layout.segments + layout.header.e_phnum;
    for (const Elf64_Phdr *segment = layout.segments; segment < end; segment++)
        if (segment->p_type == PT_LOAD && !copy_segment(pid, &layout, segment, image))
            return false;
    for (const Elf64_Phdr *segment = layout.segments; segment < end; segment++)
        if (segment->p_type == PT_DYNAMIC)
            undo_relocation(&layout, segment, image);
    if (image->size < sizeof layout.header)
        return false;
    layout.header.e_shoff = layout.header.e_shnum = layout.header.e_shstrndx = 0;
    memcpy(image->data, &layout.header, sizeof layout.header);
    return true;
}
