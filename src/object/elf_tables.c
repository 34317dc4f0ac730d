#include "object/elf_tables.h"

enum { VERSION_IS_HIDDEN = 0x8000 };

static bool find_dynamic(const struct elf_file *file, uint64_t tag, uint64_t *value)
{
    const GElf_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
    if (!segment)
        return false;
    struct cursor cursor = cursor_over(elf_file_range(file, segment->p_offset, segment->p_filesz));
    for (;;) {
        uint64_t found = cursor_unsigned(&cursor, file->address_size);
        *value = cursor_unsigned(&cursor, file->address_size);
        if (found == tag || found == DT_NULL)
            return found == tag;
    }
}

uint64_t elf_dynamic_value(const struct elf_file *file, uint64_t tag)
{
    uint64_t value;
    return find_dynamic(file, tag, &value) ? value : 0;
}

bool elf_dynamic_has(const struct elf_file *file, uint64_t tag)
{
    uint64_t value;
    return find_dynamic(file, tag, &value);
}

/* From the address that a tag gives to the end of its segment. */
static struct bytes dynamic_bytes(const struct elf_file *file, uint64_t tag)
{
    uint64_t address = elf_dynamic_value(file, tag);
    return address ? elf_file_bytes_at(file, address) : (struct bytes){0};
}

static struct bytes dynamic_table(const struct elf_file *file, uint64_t tag, uint64_t size_tag)
{
    struct cursor cursor = cursor_over(dynamic_bytes(file, tag));
    return cursor_bytes(&cursor, elf_dynamic_value(file, size_tag));
}

static size_t symbol_size(uint8_t address_size)
{
    return address_size == 4 ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym);
}

static struct elf_symbols symbols_by_section(const struct elf_file *file, uint32_t type)
{
    struct elf_symbols symbols = {.address_size = file->address_size};
    vec_for(section, &file->sections) {
        if (section->sh_type == type && section->sh_link < file->sections.count) {
            symbols.entries = elf_file_section_bytes(file, section);
            symbols.names = elf_file_section_bytes(file, &file->sections.items[section->sh_link]);
            symbols.count = symbols.entries.size / symbol_size(file->address_size);
        }
    }
    return symbols;
}

/* The table ends with the chain that starts last. */
static size_t count_by_gnu_hash(const struct elf_file *file)
{
    struct cursor cursor = cursor_over(dynamic_bytes(file, DT_GNU_HASH));
    uint32_t buckets = cursor_u32(&cursor);
    uint32_t first_hashed = cursor_u32(&cursor);
    uint64_t filter_words = cursor_u32(&cursor);
    cursor_skip(&cursor, sizeof(uint32_t) + filter_words * file->address_size);
    size_t last = 0;
    for (uint32_t i = 0; i < buckets && !cursor.failed; i++) {
        uint32_t start = cursor_u32(&cursor);
        last = MAX(last, start);
    }
    if (last < first_hashed)
        return first_hashed;
    cursor_skip(&cursor, (last - first_hashed) * sizeof(uint32_t));
    while (!(cursor_u32(&cursor) & 1) && !cursor.failed)
        last++;
    return cursor.failed ? 0 : last + 1;
}

static size_t count_dynamic_symbols(const struct elf_file *file)
{
    struct cursor hash = cursor_over(dynamic_bytes(file, DT_HASH));
    cursor_skip(&hash, sizeof(uint32_t));
    uint32_t count = cursor_u32(&hash);
    return count ? count : count_by_gnu_hash(file);
}

struct elf_symbols elf_static_symbols(const struct elf_file *file)
{
    return symbols_by_section(file, SHT_SYMTAB);
}

struct elf_symbols elf_dynamic_symbols(const struct elf_file *file)
{
    struct elf_symbols symbols = symbols_by_section(file, SHT_DYNSYM);
    if (!symbols.count) {
        symbols.entries = dynamic_bytes(file, DT_SYMTAB);
        symbols.names = dynamic_table(file, DT_STRTAB, DT_STRSZ);
        size_t count = count_dynamic_symbols(file);
        symbols.count = MIN(count, symbols.entries.size / symbol_size(file->address_size));
    }
    symbols.versions = dynamic_bytes(file, DT_VERSYM);
    return symbols;
}

struct elf_symbol elf_symbols_get(const struct elf_symbols *symbols, size_t index)
{
    struct cursor cursor = cursor_over(symbols->entries);
    cursor_seek(&cursor, index * symbol_size(symbols->address_size));
    struct elf_symbol symbol = {.name = string_table_at(symbols->names, cursor_u32(&cursor))};
    if (symbols->address_size == 4) {
        symbol.value = cursor_u32(&cursor);
        symbol.size = cursor_u32(&cursor);
    }
    uint8_t info = cursor_u8(&cursor);
    cursor_skip(&cursor, 1); /* visibility */
    symbol.section = cursor_u16(&cursor);
    if (symbols->address_size == 8) {
        symbol.value = cursor_u64(&cursor);
        symbol.size = cursor_u64(&cursor);
    }
    symbol.type = GELF_ST_TYPE(info);
    symbol.binding = GELF_ST_BIND(info);

    struct cursor versions = cursor_over(symbols->versions);
    cursor_seek(&versions, index * sizeof(uint16_t));
    symbol.is_old_version = cursor_u16(&versions) & VERSION_IS_HIDDEN;
    return cursor.failed ? (struct elf_symbol){.name = ""} : symbol;
}

static size_t relocation_size(const struct elf_relocations *relocations)
{
    return (size_t)relocations->address_size * (relocations->has_addends ? 3 : 2);
}

static struct elf_relocations relocations_in(const struct elf_file *file, struct bytes entries, bool has_addends)
{
    struct elf_relocations relocations = {entries, file->address_size, has_addends};
    relocations.count = entries.size / relocation_size(&relocations);
    return relocations;
}

/* A static program has no dynamic segment, but it does relocate its indirect functions. */
static struct elf_relocations relocations_by_section(const struct elf_file *file)
{
    vec_for(section, &file->sections)
        if (section->sh_flags & SHF_ALLOC && (section->sh_type == SHT_RELA || section->sh_type == SHT_REL))
            return relocations_in(file, elf_file_section_bytes(file, section), section->sh_type == SHT_RELA);
    return (struct elf_relocations){0};
}

struct elf_relocations elf_plt_relocations(const struct elf_file *file)
{
    return relocations_in(file, dynamic_table(file, DT_JMPREL, DT_PLTRELSZ),
                          elf_dynamic_value(file, DT_PLTREL) == DT_RELA);
}

struct elf_relocations elf_other_relocations(const struct elf_file *file)
{
    if (elf_dynamic_value(file, DT_RELA))
        return relocations_in(file, dynamic_table(file, DT_RELA, DT_RELASZ), true);
    if (elf_dynamic_value(file, DT_REL))
        return relocations_in(file, dynamic_table(file, DT_REL, DT_RELSZ), false);
    return relocations_by_section(file);
}

struct elf_relocation elf_relocations_get(const struct elf_relocations *relocations, size_t index)
{
    size_t word = relocations->address_size;
    struct cursor cursor = cursor_over(relocations->entries);
    cursor_seek(&cursor, index * relocation_size(relocations));
    struct elf_relocation relocation = {.address = cursor_unsigned(&cursor, word)};
    uint64_t info = cursor_unsigned(&cursor, word);
    relocation.symbol = (uint32_t)(word == 4 ? ELF32_R_SYM(info) : ELF64_R_SYM(info));
    relocation.type = (uint32_t)(word == 4 ? ELF32_R_TYPE(info) : ELF64_R_TYPE(info));
    if (relocations->has_addends)
        relocation.addend = cursor_unsigned(&cursor, word);
    return relocation;
}
