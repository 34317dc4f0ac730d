#include "object/inlining.h"

#include "object/cxx_name.h"
#include "object/debug_file.h"
#include "object/demangle.h"
#include "object/object_private.h"
#include "util/function_name.h"
#include "util/pattern.h"

struct search {
    struct inlining_query query;
    struct die_tree tree;
    struct id_map seen; /* origins that do not match */
    uintptr_t furthest;
    struct buffer name;
};

static const char *name_of(struct search *search, Dwarf_Die die)
{
    Dwarf_Die origin = die_origin(die);
    const char *linkage_name = die_linkage_name(&origin);
    search->name.size = 0;
    if (linkage_name)
        demangle(symbol_stem(linkage_name), &search->name);
    else if (die_name(&origin))
        cxx_name_append(&search->tree, origin, &search->name);
    return buffer_text(&search->name);
}

static bool is_wanted(struct search *search, Dwarf_Die *call)
{
    Dwarf_Die origin = die_origin(*call);
    if (id_map_get(&search->seen, die_key(&origin)) != ID_NONE)
        return false;
    id_map_set(&search->seen, die_key(&origin), 0);
    /* Without scopes and wildcards, the pattern must show in the plain name, which is much cheaper to get. */
    const char *plain_name = die_name(&origin);
    bool is_plain = !strpbrk(search->query.pattern, ":*?[<( ");
    if (!plain_name || (is_plain && !strstr(plain_name, search->query.pattern)))
        return false;
    return pattern_matches_function(search->query.pattern, name_of(search, origin), "", search->query.is_glob);
}

/* On success, leaves the caller's name in the search. */
static bool search_below(struct search *search, Dwarf_Die *parent, Dwarf_Die *function, int depth)
{
    die_for_children(child, parent) {
        if (!die_advances(&child, &search->furthest))
            break;
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine && function && is_wanted(search, &child) && *name_of(search, *function))
            return true;
        if (depth < DWARF_MAX_DEPTH &&
            search_below(search, &child, tag == DW_TAG_subprogram ? &child : function, depth + 1))
            return true;
    }
    return false;
}

static char *search_units(Dwarf *dwarf, struct inlining_query query)
{
    struct search search = {query};
    bool is_found = false;
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL; !is_found && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;) {
        search.furthest = 0;
        is_found = root.addr && search_below(&search, &root, NULL, 0);
    }
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    char *caller = is_found ? xstrdup(function_name_in_form(&scratch, buffer_text(&search.name), NAME_BARE)) : NULL;
    die_tree_deinit(&search.tree);
    id_map_deinit(&search.seen);
    buffer_deinit(&search.name);
    return caller;
}

static bool open_dwarf(struct dwarf_file *dwarf, const struct elf_file *file)
{
    struct error *err = dwarf_file_load(dwarf, file, "");
    if (!err)
        err = dwarf_file_begin(dwarf, file);
    bool is_open = !err;
    error_destroy(err);
    return is_open;
}

char *inlining_find_caller(const struct object *object, struct inlining_query query)
{
    /* The symbolizer comes upon the same files, and is the one to speak of them. */
    SCOPED(warnings_deinit) struct warnings unheard = {0};
    struct debug_search search = {object->file, object->path, object->root, ".debug_info", &unheard};
    SCOPED(elf_file_release) struct elf_file *debug_file = NULL;
    if (object->root_debug_file)
        search.file = object->root_debug_file;
    else if (!elf_file_section(object->file, ".debug_info"))
        search.file = debug_file = debug_file_find(&search);
    if (!search.file)
        return NULL;

    search.wanted_section = ".debug_str";
    SCOPED(elf_file_release) struct elf_file *shared_file = NULL;
    if (!object->root_shared_file && debug_file_shared_id(search.file).size)
        shared_file = debug_file_find_shared(&search);
    const struct elf_file *shared_source = shared_file ? shared_file : object->root_shared_file;
    SCOPED(dwarf_file_deinit) struct dwarf_file shared = {0};
    SCOPED(dwarf_file_deinit) struct dwarf_file own = {0};
    if (!open_dwarf(&own, search.file))
        return NULL;
    if (shared_source && open_dwarf(&shared, shared_source))
        dwarf_setalt(own.dwarf, shared.dwarf);
    return search_units(own.dwarf, query);
}
