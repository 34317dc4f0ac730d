/* The symbol and relocation tables of an ELF file, found by its section headers or else by its dynamic segment. */
#pragma once

#include "object/elf_file.h"

struct elf_symbols {
    struct bytes entries;
    struct bytes names;
    struct bytes versions;
    uint8_t address_size;
    size_t count; /* 0 if there is no such table */
};

struct elf_symbol {
    const char *name;
    uint64_t value;
    uint64_t size;
    uint16_t section;
    uint8_t type;
    uint8_t binding;
    bool is_old_version; /* known of dynamic symbols only */
};

struct elf_symbols elf_static_symbols(const struct elf_file *file);
struct elf_symbols elf_dynamic_symbols(const struct elf_file *file);
/* Past the end, a symbol with an empty name. */
struct elf_symbol elf_symbols_get(const struct elf_symbols *symbols, size_t index);

struct elf_relocations {
    struct bytes entries;
    uint8_t address_size;
    bool has_addends;
    size_t count;
};

struct elf_relocation {
    uint64_t address;
    uint64_t addend;
    uint32_t symbol; /* among the dynamic symbols */
    uint32_t type;
};

/* Those that the PLT's lazy stubs refer to by number. */
struct elf_relocations elf_plt_relocations(const struct elf_file *file);
struct elf_relocations elf_other_relocations(const struct elf_file *file);
struct elf_relocation elf_relocations_get(const struct elf_relocations *relocations, size_t index);

/* 0 if the tag is absent. */
uint64_t elf_dynamic_value(const struct elf_file *file, uint64_t tag);
bool elf_dynamic_has(const struct elf_file *file, uint64_t tag);
