#include "agent/symbols.h"

#include <link.h>
#include <stdint.h>

#include "wire/text.h"

/* Weak, since an agent that was injected has no loader. */
#pragma weak _r_debug

enum { VERSION_HIDDEN = 0x8000 };

struct tables {
    const Elf64_Sym *symbols;
    const char *names;
    const uint16_t *versions;
    const uint32_t *gnu_hash;
    const uint32_t *old_hash;
};

static const void *find_table(const struct link_map *library, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = library->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader has relocated these, unless they are read-only. */
        if (entry->d_tag == tag)
            return (const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < library->l_addr ? library->l_addr : 0));
    }
    return NULL;
}

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
    const Elf64_Sym *symbol = &tables->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
           !(tables->versions && tables->versions[index] & VERSION_HIDDEN) &&
           text_equals(tables->names + symbol->st_name, name);
}

/* These give the symbol's index, or 0. */
static uint32_t search_by_gnu_hash(const struct tables *tables, const char *name)
{
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    uint32_t bucket_count = tables->gnu_hash[0];
    uint32_t first_hashed = tables->gnu_hash[1];
    const uint32_t *buckets = tables->gnu_hash + 4 + 2 * (size_t)tables->gnu_hash[2];
    const uint32_t *chains = buckets + bucket_count;

    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        uint32_t chain = chains[index - first_hashed];
        if (chain >> 1 == hash >> 1 && defines(tables, index, name))
            return index;
        if (chain & 1)
            break;
    }
    return 0;
}

static uint32_t search_all(const struct tables *tables, const char *name)
{
    for (uint32_t index = 1; tables->old_hash && index < tables->old_hash[1]; index++)
        if (defines(tables, index, name))
            return index;
    return 0;
}

static struct symbol search(const struct link_map *library, const char *name)
{
    struct tables tables = {find_table(library, DT_SYMTAB), find_table(library, DT_STRTAB),
                            find_table(library, DT_VERSYM), find_table(library, DT_GNU_HASH),
                            find_table(library, DT_HASH)};
    if (!tables.symbols || !tables.names)
        return (struct symbol){0};
    uint32_t index = tables.gnu_hash ? search_by_gnu_hash(&tables, name) : search_all(&tables, name);
    if (!index)
        return (struct symbol){0};
    return (struct symbol){(void *)(library->l_addr + tables.symbols[index].st_value), tables.symbols[index].st_size};
}

static struct link_map *first_library(void)
{
    return &_r_debug ? _r_debug.r_map : NULL;
}

struct symbol symbol_next(const char *name)
{
    struct symbol found = {0};
    bool is_past_agent = false;
    for (const struct link_map *library = first_library(); library && !found.address; library = library->l_next) {
        if (is_past_agent)
            found = search(library, name);
        is_past_agent |= library->l_ld == _DYNAMIC;
    }
    return found;
}

struct symbol symbol_in_libc(const char *name)
{
    for (const struct link_map *library = first_library(); library; library = library->l_next)
        if (text_equals(text_last_part(library->l_name, '/'), "libc.so.6"))
            return search(library, name);
    return (struct symbol){0};
}

void symbols_make_way_for_sanitizer(void)
{
    struct link_map *agent = NULL;
    for (struct link_map *library = first_library(); library; library = library->l_next) {
        const char *name = text_last_part(library->l_name, '/');
        if (library->l_ld == _DYNAMIC)
            agent = library;
        /* The check passes over names like the vDSO's. */
        if (agent && (text_after(name, "libasan.so") || text_after(name, "libclang_rt.asan")))
            agent->l_name = (char *)"linux-sonde-agent.so";
    }
}
