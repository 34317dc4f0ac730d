/* Tells which function a PLT stub leads to. A zeroed table is ready, and fills itself when it first meets a stub. */
#pragma once

#include "object/elf_tables.h"
#include "util/id_map.h"

struct plt_table {
    bool is_loaded;
    struct elf_symbols symbols;
    struct elf_relocations lazy;
    struct elf_relocations other;
    struct id_map by_slot; /* to a relocation's number, counting through `lazy` and then `other` */
};

struct plt_target {
    const char *name;  /* as the linker knows it, or NULL for an indirect function of the same object */
    uint64_t resolver; /* that indirect function's address */
};

void plt_table_deinit(struct plt_table *table);
/* Whether the section headers say that the address is among stubs. */
bool plt_section_holds(const struct elf_file *file, uint64_t address);
/* False unless the code at the address is a stub whose slot is relocated. */
bool plt_table_find(struct plt_table *table, const struct elf_file *file, uint64_t address, struct plt_target *target);
/* The symbol that the loader fills a slot of the GOT with. Its name is empty if there is none. */
struct elf_symbol plt_table_slot(struct plt_table *table, const struct elf_file *file, uint64_t slot);
