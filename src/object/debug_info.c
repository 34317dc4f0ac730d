#include "object/debug_info.h"

#include "object/code_scopes.h"
#include "object/cxx_name.h"
#include "object/demangle.h"
#include "object/dwarf_index.h"
#include "object/line_table.h"
#include "util/arena.h"

/* What lookups have gathered is forgotten beyond these sizes, so that only what is still in use comes back. A unit
 * takes far longer to read again than a function. */
#define UNITS_BUDGET (28 * MIB)
#define FUNCTIONS_BUDGET (4 * MIB)

/* What is known of units, beside the index. */
struct unit_cache {
    struct die_tree tree;
    VEC(struct line_table) tables;
    struct id_map table_by_unit;
    size_t memory; /* of the tables */
};

struct function_cache {
    struct scope_cache scopes;
    VEC(struct source_frame) described; /* names and declarations only */
    struct id_map by_origin;
    struct arena names;
    size_t memory; /* beside that of the scopes */
};

struct debug_info {
    const struct symbol_table *symbols;
    uint64_t bias;
    struct dwarf_file own;
    struct dwarf_file shared;
    struct split_finder splits;
    struct dwarf_index index;
    struct unit_cache units;
    struct function_cache functions;
};

static void forget_functions(struct debug_info *info)
{
    struct function_cache *cache = &info->functions;
    scope_cache_deinit(&cache->scopes);
    vec_deinit(&cache->described);
    id_map_deinit(&cache->by_origin);
    arena_deinit(&cache->names);
    *cache = (struct function_cache){0};
}

static void forget_units(struct debug_info *info)
{
    forget_functions(info);
    struct unit_cache *cache = &info->units;
    die_tree_deinit(&cache->tree);
    vec_for(table, &cache->tables)
        line_table_deinit(table);
    vec_deinit(&cache->tables);
    id_map_deinit(&cache->table_by_unit);
    *cache = (struct unit_cache){0};
    dwarf_index_forget(&info->index);
}

static size_t functions_memory(const struct debug_info *info)
{
    return info->functions.memory + info->functions.scopes.memory;
}

static size_t units_memory(const struct debug_info *info)
{
    return info->index.memory + info->units.memory + info->units.tree.children.count * sizeof(void *);
}

static uint64_t lowest_code_of(const struct elf_file *file)
{
    uint64_t lowest = UINT64_MAX;
    vec_for(section, &file->sections)
        if (section->sh_flags & SHF_EXECINSTR && section->sh_addr)
            lowest = MIN(lowest, section->sh_addr);
    return lowest;
}

struct error *debug_info_create(const struct code_names *names, const struct elf_file *file,
                                const struct elf_file *shared, struct warnings *warnings, struct debug_info **info)
{
    SCOPED(debug_info_release) struct debug_info *created = xcalloc(1, sizeof *created);
    created->symbols = &names->symbols;
    created->bias = elf_file_bias(names->object->file, file);
    TRY(dwarf_file_load(&created->own, file, ""));
    TRY(dwarf_file_begin(&created->own, file));
    if (shared) {
        TRY(dwarf_file_load(&created->shared, shared, ""));
        TRY(dwarf_file_begin(&created->shared, shared));
        dwarf_setalt(created->own.dwarf, created->shared.dwarf);
    }
    created->splits = (struct split_finder){names->object, &created->own, warnings};
    dwarf_index_init(&created->index, created->own.dwarf, created->own.sections[DWARF_ARANGES].bytes,
                     lowest_code_of(file), &created->splits);
    *info = TAKE(created);
    return NULL;
}

void debug_info_destroy(struct debug_info *info)
{
    if (!info)
        return;
    forget_units(info);
    dwarf_index_deinit(&info->index);
    split_finder_deinit(&info->splits);
    dwarf_file_deinit(&info->own);
    dwarf_file_deinit(&info->shared);
    free(info);
}

static void read_table(struct debug_info *info, Dwarf_CU *unit, struct line_table *table)
{
    Dwarf *dwarf = dwarf_cu_getdwarf(unit);
    const struct dwarf_file *file = dwarf == info->own.dwarf ? &info->own : &info->shared;
    Dwarf_Die root;
    Dwarf_Attribute attribute;
    if (dwarf != file->dwarf || dwarf_cu_info(unit, NULL, NULL, &root, NULL, NULL, NULL, NULL) != 0)
        return;
    const char *folder = dwarf_formstring(dwarf_attr(&root, DW_AT_comp_dir, &attribute));
    if (dwarf_attr(&root, DW_AT_stmt_list, &attribute))
        line_table_init(table, file, attribute_number(&attribute), folder);
}

/* Valid until the next call. The files of `split`, which may be NULL, are those of `unit`, its skeleton. */
static struct line_table *table_of(struct debug_info *info, Dwarf_CU *unit, const struct split_unit *split)
{
    struct unit_cache *cache = &info->units;
    uint32_t id = id_map_intern(&cache->table_by_unit, (uintptr_t)unit, (uint32_t)cache->tables.count);
    if (split)
        id_map_set(&cache->table_by_unit, (uintptr_t)split->root.cu, id);
    if (id == cache->tables.count) {
        vec_push(&cache->tables, (struct line_table){0});
        read_table(info, unit, vec_last(&cache->tables));
        cache->memory += line_table_memory(vec_last(&cache->tables));
    }
    return &cache->tables.items[id];
}

/* A file's number counts in the unit that holds the attribute, which after dwz or LTO may be another. */
static const char *file_of(struct debug_info *info, Dwarf_Attribute *attribute)
{
    return attribute ? line_table_path(table_of(info, attribute->cu, NULL), attribute_number(attribute)) : NULL;
}

static bool is_cxx(const struct dwarf_unit *unit, Dwarf_Die *die)
{
    enum { CXX_17 = 0x2a, CXX_20 = 0x2b };
    Dwarf_Die root;
    int language = dwarf_diecu(die, &root, NULL, NULL) ? dwarf_srclang(&root) : -1;
    if (language < 0)
        language = unit->language;
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 || language == CXX_17 ||
           language == CXX_20;
}

/* The symbol of a copy that is not inlined, if it says more than `plain_name`: it is the mangled form, or an exported
 * alias of a static function. */
static const char *telling_symbol(struct debug_info *info, const struct dwarf_unit *unit, Dwarf_Die *origin,
                                  const char *plain_name)
{
    const struct dwarf_function *copy = dwarf_unit_copy_of(unit, origin);
    struct symbol_match match =
        copy ? symbol_table_find(info->symbols, copy->start + info->bias) : (struct symbol_match){0};
    if (!copy || !match.symbol || match.start != copy->start + info->bias)
        return NULL;
    if (!is_cxx(unit, origin))
        return !match.symbol->is_local && !die_inherits(origin, DW_AT_external) ? match.symbol->name : NULL;

    /* Code that was folded with another function's may bear that one's symbol. */
    SCOPED(buffer_deinit) struct buffer name = {0};
    demangle(symbol_stem(match.symbol->name), &name);
    const char *text = buffer_text(&name);
    return memmem(text, strlen(text), plain_name, strcspn(plain_name, "<")) ? match.symbol->name : NULL;
}

static const char *name_of(struct debug_info *info, const struct dwarf_unit *unit, Dwarf_Die *origin)
{
    const char *plain_name = die_name(origin);
    const char *linkage_name = die_linkage_name(origin);
    if (!linkage_name && plain_name)
        linkage_name = is_mangled(text_bytes(plain_name)) ? plain_name : telling_symbol(info, unit, origin, plain_name);

    SCOPED(buffer_deinit) struct buffer name = {0};
    if (linkage_name)
        symbol_table_display_name(info->symbols, linkage_name, &name);
    else if (plain_name && is_cxx(unit, origin))
        cxx_name_append(&info->units.tree, *origin, &name);
    else if (plain_name && unit->language == DW_LANG_Go)
        buffer_append_text(&name, plain_name);
    else if (plain_name)
        symbol_table_display_name(info->symbols, plain_name, &name);
    info->functions.memory += name.size + sizeof(struct source_frame) + sizeof(struct id_map_slot);
    return name.size ? arena_copy(&info->functions.names, buffer_bytes(&name)) : NULL;
}

static struct source_frame describe_function(struct debug_info *info, const struct dwarf_unit *unit, Dwarf_Die die)
{
    Dwarf_Die origin = die_origin(die);
    uint32_t id =
        id_map_intern(&info->functions.by_origin, die_key(&origin), (uint32_t)info->functions.described.count);
    if (id < info->functions.described.count)
        return info->functions.described.items[id];

    struct source_frame frame = {.function = name_of(info, unit, &origin)};
    /* gcc gives a lambda's place only to its class. */
    Dwarf_Die closure;
    if (!die_inherits(&origin, DW_AT_decl_file) && frame.function && strstr(frame.function, "}::operator()") &&
        die_tree_parent(&info->units.tree, origin, &closure))
        origin = closure;
    Dwarf_Attribute attribute;
    frame.declared_file = file_of(info, die_inherit(&origin, DW_AT_decl_file, &attribute));
    frame.declared_line = (uint32_t)attribute_number(die_inherit(&origin, DW_AT_decl_line, &attribute));
    vec_push(&info->functions.described, frame);
    return frame;
}

/* Works outward from the innermost scope, which stands at `place`. */
static void list_scopes(struct debug_info *info, const struct dwarf_unit *unit, uint32_t innermost,
                        struct source_frame place, struct frame_list *list)
{
    struct code_scope *scopes = info->functions.scopes.scopes.items;
    size_t count = 0;
    for (uint32_t id = innermost; id != ID_NONE; id = scopes[id].parent)
        count++;
    vec_resize(&list->frames, count);
    for (uint32_t id = innermost; id != ID_NONE; id = scopes[id].parent) {
        Dwarf_Die *die = &scopes[id].die;
        struct source_frame *frame = &list->frames.items[--count];
        *frame = describe_function(info, unit, *die);
        frame->file = place.file;
        frame->line = place.line;
        Dwarf_Attribute attribute;
        place.file = file_of(info, dwarf_attr(die, DW_AT_call_file, &attribute));
        place.line = (uint32_t)attribute_number(dwarf_attr(die, DW_AT_call_line, &attribute));
    }
}

static struct source_frame place_of(struct debug_info *info, const struct dwarf_unit *unit, uint64_t address)
{
    struct line_table *table = table_of(info, unit->die.cu, unit->split);
    size_t memory_before = line_table_memory(table);
    struct line_row row;
    bool has_row = line_table_find(table, address, info->index.lowest_code, &row);
    info->units.memory += line_table_memory(table) - memory_before;
    return has_row ? (struct source_frame){.file = line_table_path(table, row.file), .line = row.line}
                   : (struct source_frame){0};
}

void debug_info_lookup(struct debug_info *info, struct link_address address, struct frame_list *list)
{
    if (units_memory(info) > UNITS_BUDGET)
        forget_units(info);
    else if (functions_memory(info) > FUNCTIONS_BUDGET)
        forget_functions(info);
    uint64_t at = address.value - info->bias;
    const struct dwarf_unit *unit = dwarf_index_unit(&info->index, at);
    if (!unit)
        return;
    struct source_frame place = place_of(info, unit, at);
    uint32_t scope = scope_cache_find(&info->functions.scopes, unit, at);
    if (scope != ID_NONE)
        list_scopes(info, unit, scope, place, list);
    else
        vec_push(&list->frames, place);
}

size_t debug_info_memory(const struct debug_info *info)
{
    return dwarf_file_memory(&info->own) + dwarf_file_memory(&info->shared) + dwarf_file_memory(&info->splits.package) +
           units_memory(info) + functions_memory(info);
}
