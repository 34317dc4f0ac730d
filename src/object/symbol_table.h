/* Code symbols by address, with one name chosen among each set of aliases. It borrows the names. A zeroed table is
 * empty. */
#pragma once

#include "object/elf_tables.h"
#include "object/range_index.h"
#include "util/buffer.h"
#include "util/id_map.h"

struct symbol {
    const char *name;
    bool is_local;
    bool is_weak;
    bool is_old_version;
    bool is_indirect; /* the code is the resolver of a GNU indirect function */
    bool is_label;    /* not marked as a function */
};

static inline struct symbol symbol_from_elf(const struct elf_symbol *entry)
{
    return (struct symbol){
        .name = entry->name,
        .is_local = entry->binding == STB_LOCAL,
        .is_weak = entry->binding == STB_WEAK,
        .is_old_version = entry->is_old_version,
        .is_indirect = entry->type == STT_GNU_IFUNC,
        .is_label = entry->type == STT_NOTYPE,
    };
}

struct symbol_table {
    VEC(struct symbol) symbols;
    struct range_index sized;
    struct range_index sizeless; /* each runs to the next symbol */
    struct id_map by_inner_name; /* from the hash of an alias such as __libc_malloc to the chosen symbol */
};

struct symbol_match {
    const struct symbol *symbol; /* NULL if there is none */
    uint64_t start;
    bool is_sized;
};

/* Lower for a name that users are more likely to know. */
uint64_t symbol_obscurity(const struct symbol *symbol);

void symbol_table_deinit(struct symbol_table *table);
void symbol_table_add(struct symbol_table *table, struct symbol symbol, uint64_t address, uint64_t size);
/* Adds those that lie in the code of `object` once `bias` is added to them. */
void symbol_table_add_elf(struct symbol_table *table, struct elf_symbols symbols, const struct elf_file *object,
                          uint64_t bias);
/* Due once, between adding and finding. */
void symbol_table_finish(struct symbol_table *table);

/* A sized symbol that covers the address, or else a sizeless one with no other symbol in between. */
struct symbol_match symbol_table_find(const struct symbol_table *table, uint64_t address);
/* Appends the name by which users know the function that a linker knows as `linkage_name`. */
void symbol_table_display_name(const struct symbol_table *table, const char *linkage_name, struct buffer *name);
size_t symbol_table_memory(const struct symbol_table *table);
