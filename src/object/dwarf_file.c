#include "object/dwarf_file.h"

#include <stdatomic.h>

#include "os/thread.h"

#define WORTH_A_THREAD (128 * KIB)

static const char section_names[DWARF_SECTION_COUNT][24] = {
    [DWARF_INFO] = ".debug_info",
    [DWARF_TYPES] = ".debug_types",
    [DWARF_ABBREV] = ".debug_abbrev",
    [DWARF_STR] = ".debug_str",
    [DWARF_STR_OFFSETS] = ".debug_str_offsets",
    [DWARF_ADDR] = ".debug_addr",
    [DWARF_ARANGES] = ".debug_aranges",
    [DWARF_RANGES] = ".debug_ranges",
    [DWARF_RNGLISTS] = ".debug_rnglists",
    [DWARF_LINE] = ".debug_line",
    [DWARF_LINE_STR] = ".debug_line_str",
};

enum { NAMES_SECTION = 1, FIRST_SECTION, SECTION_COUNT = FIRST_SECTION + DWARF_SECTION_COUNT };

/* libdw reads only from an ELF file, so it gets one whose sections are empty, and are then pointed at our bytes. */
struct stand_in {
    Elf64_Ehdr header;
    Elf64_Shdr sections[SECTION_COUNT];
    char names[sizeof section_names];
};

static struct stand_in *stand_in_create(const struct elf_file *source)
{
    struct stand_in *image = xcalloc(1, sizeof *image);
    image->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = source->header.e_machine,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct stand_in, sections),
        .e_ehsize = sizeof image->header,
        .e_shentsize = sizeof image->sections[0],
        .e_shnum = SECTION_COUNT,
        .e_shstrndx = NAMES_SECTION,
    };
    memcpy(image->names, section_names, sizeof image->names);
    image->sections[NAMES_SECTION] = (Elf64_Shdr){
        .sh_name = sizeof image->names - 1,
        .sh_type = SHT_STRTAB,
        .sh_offset = offsetof(struct stand_in, names),
        .sh_size = sizeof image->names,
    };
    for (uint32_t i = 0; i < DWARF_SECTION_COUNT; i++)
        image->sections[FIRST_SECTION + i] =
            (Elf64_Shdr){.sh_name = i * sizeof section_names[0], .sh_type = SHT_PROGBITS};
    return image;
}

struct loading {
    struct dwarf_file *file;
    const struct elf_file *source;
    const char *suffix;
    atomic_size_t next_section;
};

/* Takes sections until none is left, and gives an error or NULL. */
static void *load_sections(void *argument)
{
    struct loading *loading = argument;
    for (size_t i; (i = loading->next_section++) < DWARF_SECTION_COUNT;) {
        SCOPED_FREE char *name = xformat("%s%s", section_names[i], loading->suffix);
        TRY(section_data_init(&loading->file->sections[i], loading->source, name));
    }
    return NULL;
}

struct error *dwarf_file_load(struct dwarf_file *file, const struct elf_file *source, const char *suffix)
{
    /* A short run ends up waiting for this, so a second thread decompresses the rest beside .debug_info. */
    const GElf_Shdr *info = elf_file_section(source, section_names[DWARF_INFO]);
    struct loading loading = {file, source, suffix};
    pthread_t helper;
    bool has_helper = info && info->sh_flags & SHF_COMPRESSED && info->sh_size >= WORTH_A_THREAD &&
                      thread_start(&helper, load_sections, &loading);
    struct error *err = load_sections(&loading);
    void *result = NULL;
    if (has_helper)
        pthread_join(helper, &result);
    SCOPED(error_release) struct error *of_helper = result;
    return err ? err : TAKE(of_helper);
}

struct error *dwarf_file_begin(struct dwarf_file *file, const struct elf_file *source)
{
    file->image = stand_in_create(source);
    file->elf = elf_memory(file->image, sizeof(struct stand_in));
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
        struct bytes bytes = file->sections[i].bytes;
        /* libdw trusts that the last string ends. */
        if ((i == DWARF_STR || i == DWARF_LINE_STR) && bytes.size && bytes.data[bytes.size - 1])
            return error_create("%s: %s is damaged", source->contents.path, section_names[i]);
        Elf_Data *data = elf_getdata(elf_getscn(file->elf, FIRST_SECTION + i), NULL);
        if (!data)
            return error_create("%s: cannot read DWARF: %s", source->contents.path, elf_errmsg(-1));
        data->d_buf = (void *)bytes.data;
        data->d_size = bytes.size;
    }
    file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    return file->dwarf ? NULL : error_create("%s: cannot read DWARF: %s", source->contents.path, dwarf_errmsg(-1));
}

void dwarf_file_deinit(struct dwarf_file *file)
{
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    free(file->image);
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
        section_data_deinit(&file->sections[i]);
    *file = (struct dwarf_file){0};
}

size_t dwarf_file_memory(const struct dwarf_file *file)
{
    size_t total = 0;
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
        total += file->sections[i].storage == SECTION_IN_MEMORY ? file->sections[i].bytes.size : 0;
    return total;
}
