/* A little-endian ELF file of either class. Its headers are copied out of libelf when it is opened, so that any number
 * of threads may read it. */
#pragma once

#include <gelf.h>

#include "object/pinned_file.h"
#include "util/vec.h"

enum { ELF_MAX_BUILD_ID = 64 };

struct elf_file {
    struct pinned_file contents;
    GElf_Ehdr header;
    uint8_t address_size;
    VEC(GElf_Phdr) segments;
    VEC(GElf_Shdr) sections;
    struct bytes section_names;
    uint8_t build_id[ELF_MAX_BUILD_ID];
    size_t build_id_size;
};

MUST_USE struct error *elf_file_open_fd(int fd, const char *path, struct elf_file **file);
MUST_USE struct error *elf_file_open(const char *path, struct elf_file **file);
/* Takes over `image`, which comes from malloc, even if it fails. */
MUST_USE struct error *elf_file_open_owning(struct bytes image, const char *path, struct elf_file **file);
void elf_file_destroy(struct elf_file *file);
DEFINE_RELEASE(elf_file)

struct bytes elf_file_build_id(const struct elf_file *file);
/* Empty unless all of it is within the file. */
struct bytes elf_file_range(const struct elf_file *file, uint64_t offset, uint64_t size);
/* From a link address to the end of its segment. */
struct bytes elf_file_bytes_at(const struct elf_file *file, uint64_t address);
/* The first of its type, or NULL. */
const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *section);
/* NULL unless the section has contents in this file. ".debug_X" also finds ".zdebug_X". */
const GElf_Shdr *elf_file_section(const struct elf_file *file, const char *name);
/* The executable section that holds a link address, or NULL. */
const GElf_Shdr *elf_file_code_section_at(const struct elf_file *file, uint64_t address);
/* As stored, which may be compressed. A NULL section is empty. */
struct bytes elf_file_section_bytes(const struct elf_file *file, const GElf_Shdr *section);
/* What to add to an address in a debug file to get that in its object. Not 0 if the object was prelinked. */
uint64_t elf_file_bias(const struct elf_file *object, const struct elf_file *debug);

/* The string at `offset` in a string table, or "". */
const char *string_table_at(struct bytes table, uint64_t offset);

static inline bool segment_is_code(const GElf_Phdr *segment)
{
    return segment->p_type == PT_LOAD && segment->p_flags & PF_X;
}
