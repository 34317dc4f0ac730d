#include "object/debug_info.h"

#include "object/cxx_name.h"
#include "object/demangle.h"
#include "object/dwarf_index.h"
#include "object/line_table.h"
#include "util/arena.h"

struct debug_info {
    const struct symbol_table *symbols;
    uint64_t bias;
    struct dwarf_file own;
    struct dwarf_file shared;
    struct dwarf_index index;
    struct die_tree tree;

    VEC(struct line_table) tables;
    struct id_map table_by_unit;
    VEC(struct source_frame) functions; /* names and declarations only */
    struct id_map function_by_origin;
    struct arena names;
    size_t name_bytes;
};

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
    TRY(dwarf_file_init(&created->own, file));
    if (shared) {
        TRY(dwarf_file_init(&created->shared, shared));
        dwarf_setalt(created->own.dwarf, created->shared.dwarf);
    }
    dwarf_index_init(&created->index, created->own.dwarf, lowest_code_of(file), warnings);
    *info = TAKE(created);
    return NULL;
}

void debug_info_destroy(struct debug_info *info)
{
    if (!info)
        return;
    vec_for(table, &info->tables)
        line_table_deinit(table);
    vec_deinit(&info->tables);
    id_map_deinit(&info->table_by_unit);
    vec_deinit(&info->functions);
    id_map_deinit(&info->function_by_origin);
    arena_deinit(&info->names);
    die_tree_deinit(&info->tree);
    dwarf_index_deinit(&info->index);
    dwarf_file_deinit(&info->own);
    dwarf_file_deinit(&info->shared);
    free(info);
}

/* Valid until the next call. A split unit has the table of its skeleton. */
static struct line_table *table_of(struct debug_info *info, Dwarf_CU *unit)
{
    uint32_t id = id_map_intern(&info->table_by_unit, (uintptr_t)unit, (uint32_t)info->tables.count);
    if (id < info->tables.count)
        return &info->tables.items[id];
    vec_push(&info->tables, (struct line_table){0});

    uint8_t type;
    Dwarf_Die root;
    Dwarf_Die skeleton;
    Dwarf_Attribute attribute;
    if (dwarf_cu_info(unit, NULL, &type, &root, &skeleton, NULL, NULL, NULL) == 0) {
        Dwarf_Die *owner = type == DW_UT_split_compile && skeleton.addr ? &skeleton : &root;
        const struct dwarf_file *file = dwarf_cu_getdwarf(owner->cu) == info->own.dwarf ? &info->own : &info->shared;
        const char *folder = dwarf_formstring(dwarf_attr(owner, DW_AT_comp_dir, &attribute));
        if (dwarf_attr(owner, DW_AT_stmt_list, &attribute))
            line_table_init(vec_last(&info->tables), file, attribute_number(&attribute), folder);
    }
    return vec_last(&info->tables);
}

/* A file's number counts in the unit that holds the attribute, which after dwz or LTO may be another. */
static const char *file_of(struct debug_info *info, Dwarf_Attribute *attribute)
{
    return attribute ? line_table_path(table_of(info, attribute->cu), attribute_number(attribute)) : NULL;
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
        return !match.symbol->is_local && !dwarf_hasattr_integrate(origin, DW_AT_external) ? match.symbol->name : NULL;

    /* Code that was folded with another function's may bear that one's symbol. */
    SCOPED(buffer_deinit) struct buffer name = {0};
    demangle(symbol_stem(match.symbol->name), &name);
    const char *text = buffer_text(&name);
    return memmem(text, strlen(text), plain_name, strcspn(plain_name, "<")) ? match.symbol->name : NULL;
}

static const char *name_of(struct debug_info *info, const struct dwarf_unit *unit, Dwarf_Die *origin)
{
    const char *plain_name = dwarf_diename(origin);
    const char *linkage_name = die_linkage_name(origin);
    if (!linkage_name && plain_name)
        linkage_name = is_mangled(text_bytes(plain_name)) ? plain_name : telling_symbol(info, unit, origin, plain_name);

    SCOPED(buffer_deinit) struct buffer name = {0};
    if (linkage_name)
        symbol_table_display_name(info->symbols, linkage_name, &name);
    else if (plain_name && is_cxx(unit, origin))
        cxx_name_append(&info->tree, *origin, &name);
    else if (plain_name && unit->language == DW_LANG_Go)
        buffer_append_text(&name, plain_name);
    else if (plain_name)
        symbol_table_display_name(info->symbols, plain_name, &name);
    info->name_bytes += name.size;
    return name.size ? arena_copy(&info->names, buffer_bytes(&name)) : NULL;
}

static struct source_frame describe_function(struct debug_info *info, const struct dwarf_unit *unit, Dwarf_Die die)
{
    Dwarf_Die origin = die_origin(die);
    uint32_t id = id_map_intern(&info->function_by_origin, die_key(&origin), (uint32_t)info->functions.count);
    if (id < info->functions.count)
        return info->functions.items[id];

    struct source_frame frame = {.function = name_of(info, unit, &origin)};
    /* gcc gives a lambda's place only to its class. */
    Dwarf_Die closure;
    if (!dwarf_hasattr_integrate(&origin, DW_AT_decl_file) && frame.function &&
        strstr(frame.function, "}::operator()") && die_tree_parent(&info->tree, origin, &closure))
        origin = closure;
    Dwarf_Attribute attribute;
    frame.declared_file = file_of(info, dwarf_attr_integrate(&origin, DW_AT_decl_file, &attribute));
    frame.declared_line = (uint32_t)attribute_number(dwarf_attr_integrate(&origin, DW_AT_decl_line, &attribute));
    vec_push(&info->functions, frame);
    return frame;
}

/* Works outward from the innermost scope, which stands at `place`. */
static void list_scopes(struct debug_info *info, const struct dwarf_unit *unit, struct dwarf_function *function,
                        uint32_t innermost, struct source_frame place, struct frame_list *list)
{
    size_t count = 0;
    for (uint32_t id = innermost; id != ID_NONE; id = function->scopes.items[id].parent)
        count++;
    vec_resize(&list->frames, count);
    for (uint32_t id = innermost; id != ID_NONE; id = function->scopes.items[id].parent) {
        Dwarf_Die *die = &function->scopes.items[id].die;
        struct source_frame *frame = &list->frames.items[--count];
        *frame = describe_function(info, unit, *die);
        frame->file = place.file;
        frame->line = place.line;
        Dwarf_Attribute attribute;
        place.file = file_of(info, dwarf_attr(die, DW_AT_call_file, &attribute));
        place.line = (uint32_t)attribute_number(dwarf_attr(die, DW_AT_call_line, &attribute));
    }
}

void debug_info_lookup(struct debug_info *info, struct link_address address, struct frame_list *list)
{
    uint64_t at = address.value - info->bias;
    struct dwarf_unit *unit = dwarf_index_unit(&info->index, at);
    if (!unit)
        return;
    struct line_table *table = table_of(info, unit->die.cu);
    const struct line_row *row = line_table_find(table, at, info->index.lowest_code);
    struct source_frame place = {.file = row ? line_table_path(table, row->file) : NULL, .line = row ? row->line : 0};
    struct dwarf_function *function = dwarf_index_function(&info->index, unit, at);
    if (function)
        list_scopes(info, unit, function, dwarf_function_scope(function, at), place, list);
    else
        vec_push(&list->frames, place);
}

size_t debug_info_memory(const struct debug_info *info)
{
    size_t total = dwarf_file_memory(&info->own) + dwarf_file_memory(&info->shared) + info->index.memory +
                   info->name_bytes + info->functions.capacity * sizeof(struct source_frame) +
                   info->tree.children.capacity * sizeof(void *);
    vec_for(table, &info->tables)
        total += line_table_memory(table);
    return total;
}
