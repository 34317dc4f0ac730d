#include "object/elf_file.h"

#include <errno.h>
#include <fcntl.h>

#include "os/file.h"

static void elf_release(Elf **elf)
{
    elf_end(*elf);
}

static struct error *read_segments(struct elf_file *file, Elf *elf)
{
    if (file->header.e_phnum &&
        !elf_file_range(file, file->header.e_phoff, gelf_fsize(elf, ELF_T_PHDR, file->header.e_phnum, EV_CURRENT)).size)
        return error_create("damaged ELF file: its program headers lie outside it");
    vec_resize(&file->segments, file->header.e_phnum);
    for (size_t i = 0; i < file->segments.count; i++)
        if (!gelf_getphdr(elf, (int)i, &file->segments.items[i]))
            return error_create("damaged ELF file: %s", elf_errmsg(-1));
    return NULL;
}

/* A program runs without section headers, so bad ones count as none. */
static void read_sections(struct elf_file *file, Elf *elf)
{
    size_t count;
    size_t names;
    if (elf_getshdrnum(elf, &count) != 0 || elf_getshdrstrndx(elf, &names) != 0 || names >= count)
        return;
    vec_resize(&file->sections, count);
    for (size_t i = 0; i < count; i++) {
        if (!gelf_getshdr(elf_getscn(elf, i), &file->sections.items[i])) {
            vec_deinit(&file->sections);
            return;
        }
    }
    file->section_names = elf_file_section_bytes(file, &file->sections.items[names]);
}

static void skip_padding(struct cursor *cursor, size_t alignment)
{
    cursor_skip(cursor, MIN(-cursor->position % alignment, cursor_left(cursor)));
}

static void find_build_id_in(struct elf_file *file, struct bytes notes, uint64_t alignment)
{
    struct cursor cursor = cursor_over(notes);
    while (cursor_left(&cursor) && !file->build_id_size) {
        uint32_t owner_size = cursor_u32(&cursor);
        uint32_t size = cursor_u32(&cursor);
        uint32_t type = cursor_u32(&cursor);
        struct bytes owner = cursor_bytes(&cursor, owner_size);
        skip_padding(&cursor, alignment == 8 ? 8 : 4);
        struct bytes id = cursor_bytes(&cursor, size);
        skip_padding(&cursor, alignment == 8 ? 8 : 4);
        if (type == NT_GNU_BUILD_ID && id.size && id.size <= ELF_MAX_BUILD_ID &&
            bytes_equal(owner, (struct bytes){(const uint8_t *)ELF_NOTE_GNU, sizeof ELF_NOTE_GNU})) {
            memcpy(file->build_id, id.data, id.size);
            file->build_id_size = id.size;
            pinned_file_set_signature(&file->contents, id);
        }
    }
}

/* Sections come first because a debug file keeps its object's program headers, whose offsets do not hold in it. */
static void find_build_id(struct elf_file *file)
{
    vec_for(section, &file->sections)
        if (section->sh_type == SHT_NOTE)
            find_build_id_in(file, elf_file_section_bytes(file, section), section->sh_addralign);
    vec_for(segment, &file->segments)
        if (segment->p_type == PT_NOTE)
            find_build_id_in(file, elf_file_range(file, segment->p_offset, segment->p_filesz), segment->p_align);
}

static struct error *read_headers(struct elf_file *file)
{
    struct bytes image = file->contents.bytes;
    if (image.size < EI_NIDENT || memcmp(image.data, ELFMAG, SELFMAG) != 0)
        return error_create("not an ELF file");
    if (image.data[EI_DATA] != ELFDATA2LSB)
        return error_create("not a little-endian ELF file");

    elf_version(EV_CURRENT);
    SCOPED(elf_release) Elf *elf = elf_memory((char *)image.data, image.size);
    if (!elf || !gelf_getehdr(elf, &file->header))
        return error_create("damaged ELF file: %s", elf_errmsg(-1));
    file->address_size = gelf_getclass(elf) == ELFCLASS32 ? 4 : 8;
    TRY(read_segments(file, elf));
    read_sections(file, elf);
    find_build_id(file);
    return NULL;
}

struct error *elf_file_open_fd(int fd, const char *path, struct elf_file **file)
{
    SCOPED(elf_file_release) struct elf_file *opened = xcalloc(1, sizeof *opened);
    struct error *err = pinned_file_init(&opened->contents, fd, path);
    if (!err)
        err = read_headers(opened);
    if (err)
        return error_wrap(err, "%s", path);
    *file = TAKE(opened);
    return NULL;
}

struct error *elf_file_open(const char *path, struct elf_file **file)
{
    /* Without O_NONBLOCK, a FIFO in the file's place would hang us. */
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return error_from_errno(errno, "cannot open %s", path);
    return elf_file_open_fd(fd, path, file);
}

struct error *elf_file_open_owning(struct bytes image, const char *path, struct elf_file **file)
{
    SCOPED(elf_file_release) struct elf_file *opened = xcalloc(1, sizeof *opened);
    pinned_file_init_owning(&opened->contents, image, path);
    struct error *err = read_headers(opened);
    if (err)
        return error_wrap(err, "%s", path);
    *file = TAKE(opened);
    return NULL;
}

void elf_file_destroy(struct elf_file *file)
{
    if (!file)
        return;
    pinned_file_deinit(&file->contents);
    vec_deinit(&file->segments);
    vec_deinit(&file->sections);
    free(file);
}

struct bytes elf_file_build_id(const struct elf_file *file)
{
    return (struct bytes){file->build_id, file->build_id_size};
}

struct bytes elf_file_range(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    struct cursor cursor = cursor_over(file->contents.bytes);
    cursor_seek(&cursor, offset);
    return cursor_bytes(&cursor, size);
}

struct bytes elf_file_bytes_at(const struct elf_file *file, uint64_t address)
{
    vec_for(segment, &file->segments) {
        uint64_t skipped = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && skipped < segment->p_filesz)
            return elf_file_range(file, segment->p_offset + skipped, segment->p_filesz - skipped);
    }
    return (struct bytes){0};
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    vec_for(segment, &file->segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *section)
{
    return string_table_at(file->section_names, section->sh_name);
}

/* The last of that name, since in a .dwo file each type unit may have a section before that of the main unit. */
static const GElf_Shdr *section_named(const struct elf_file *file, const char *name)
{
    for (size_t i = file->sections.count; i-- > 0;) {
        const char *found = elf_file_section_name(file, &file->sections.items[i]);
        if (strcmp(found, name) == 0 || (strncmp(found, ".zdebug", 7) == 0 && strcmp(found + 2, name + 1) == 0))
            return &file->sections.items[i];
    }
    return NULL;
}

const GElf_Shdr *elf_file_section(const struct elf_file *file, const char *name)
{
    const GElf_Shdr *section = section_named(file, name);
    return elf_file_section_bytes(file, section).size ? section : NULL;
}

const GElf_Shdr *elf_file_code_section_at(const struct elf_file *file, uint64_t address)
{
    vec_for(section, &file->sections)
        if (section->sh_flags & SHF_EXECINSTR && address - section->sh_addr < section->sh_size)
            return section;
    return NULL;
}

struct bytes elf_file_section_bytes(const struct elf_file *file, const GElf_Shdr *section)
{
    if (!section || section->sh_type == SHT_NOBITS)
        return (struct bytes){0};
    return elf_file_range(file, section->sh_offset, section->sh_size);
}

uint64_t elf_file_bias(const struct elf_file *object, const struct elf_file *debug)
{
    const GElf_Shdr *text = section_named(object, ".text");
    const GElf_Shdr *debug_text = section_named(debug, ".text");
    if (text && debug_text)
        return text->sh_addr - debug_text->sh_addr;
    const GElf_Phdr *first = elf_file_segment(object, PT_LOAD);
    const GElf_Phdr *debug_first = elf_file_segment(debug, PT_LOAD);
    return first && debug_first ? first->p_vaddr - debug_first->p_vaddr : 0;
}

const char *string_table_at(struct bytes table, uint64_t offset)
{
    if (offset >= table.size || (table.data[table.size - 1] && !memchr(table.data + offset, 0, table.size - offset)))
        return "";
    return (const char *)table.data + offset;
}
