#include "object/split_dwarf.h"

#include "object/debug_file.h"
#include "object/object_private.h"
#include "os/file.h"

/* Roughly what libdw keeps for a file with one unit. */
#define LIBDW_FILE_SIZE (32 * KIB)

static uint64_t either_number(Dwarf_Die *die, unsigned name, unsigned gnu_name)
{
    Dwarf_Attribute attribute;
    return attribute_number(dwarf_attr(die, dwarf_hasattr(die, name) ? name : gnu_name, &attribute));
}

/* What a skeleton and its split unit have in common. */
static uint64_t unit_id(Dwarf_Die *root)
{
    Dwarf_Attribute attribute;
    uint64_t id = attribute_number(dwarf_attr(root, DW_AT_GNU_dwo_id, &attribute));
    if (!id)
        dwarf_cu_info(root->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    return id;
}

static struct section_data view_from(struct bytes bytes, uint64_t offset)
{
    struct cursor cursor = cursor_over(bytes);
    cursor_seek(&cursor, offset);
    return (struct section_data){cursor_bytes(&cursor, cursor_left(&cursor))};
}

/* Adds what the unit shares with its skeleton to the sections that it has, and finds its root among them. */
static bool join(const struct split_finder *finder, Dwarf_Die *skeleton, struct split_unit *unit)
{
    const struct section_data *shared = finder->skeletons->sections;
    struct section_data *sections = unit->dwarf.sections;
    Dwarf_Attribute attribute;
    section_data_deinit(&sections[DWARF_ADDR]);
    sections[DWARF_ADDR] =
        view_from(shared[DWARF_ADDR].bytes, either_number(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base));
    section_data_deinit(&sections[DWARF_RANGES]);
    sections[DWARF_RANGES] = view_from(shared[DWARF_RANGES].bytes,
                                       attribute_number(dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &attribute)));
    dwarf_lowpc(skeleton, &unit->base_address);

    SCOPED(error_release)
    struct error *err = dwarf_file_begin(&unit->dwarf, unit->dwo_file ? unit->dwo_file : finder->package_file);
    for (Dwarf_CU *cu = NULL; !err && dwarf_get_units(unit->dwarf.dwarf, cu, &cu, NULL, NULL, &unit->root, NULL) == 0;)
        if (unit->root.addr && unit_id(&unit->root) == unit_id(skeleton))
            return true;
    return false;
}

static void open_package(struct split_finder *finder)
{
    finder->has_sought_package = true;
    const struct object *object = finder->object;
    finder->package_file = debug_file_find_package(
        &(struct debug_search){object->file, object->path, object->root, ".debug_cu_index", finder->warnings});
    if (!finder->package_file)
        return;
    struct error *err = dwarf_file_load(&finder->package, finder->package_file, ".dwo");
    if (!err)
        err = section_data_init(&finder->package_index, finder->package_file, ".debug_cu_index");
    warnings_add(finder->warnings, err);
}

/* A package's index: a hash table of IDs that leads to a row of offsets and sizes, with a column for each section. */
struct package_index {
    struct bytes bytes;
    uint16_t version;
    uint64_t columns;
    uint64_t rows;
    uint64_t slots;
};

enum { INDEX_HEADER_SIZE = 16 };

static uint64_t index_number(const struct package_index *index, uint64_t offset, size_t size)
{
    struct cursor cursor = cursor_over(index->bytes);
    cursor_seek(&cursor, offset);
    return cursor_unsigned(&cursor, size);
}

/* Rows count from 1, so 0 is none. */
static uint64_t find_row(const struct package_index *index, uint64_t id)
{
    uint64_t mask = index->slots - 1;
    for (uint64_t i = 0; i < index->slots; i++) {
        uint64_t slot = (id + i * (id >> 32 | 1)) & mask;
        uint64_t row = index_number(index, INDEX_HEADER_SIZE + index->slots * 8 + slot * 4, 4);
        if (!row || index_number(index, INDEX_HEADER_SIZE + slot * 8, 8) == id)
            return row;
    }
    return 0;
}

static uint64_t cell(const struct package_index *index, uint64_t row, uint64_t column)
{
    return index_number(index, INDEX_HEADER_SIZE + index->slots * 12 + (row * index->columns + column) * 4, 4);
}

static enum dwarf_section section_of_column(const struct package_index *index, uint64_t column)
{
    enum { INFO = 1, ABBREV = 3, STR_OFFSETS = 6, RNGLISTS = 8 };
    switch (cell(index, 0, column)) {
    case INFO:
        return DWARF_INFO;
    case ABBREV:
        return DWARF_ABBREV;
    case STR_OFFSETS:
        return DWARF_STR_OFFSETS;
    case RNGLISTS:
        return index->version >= 5 ? DWARF_RNGLISTS : DWARF_SECTION_COUNT;
    default:
        return DWARF_SECTION_COUNT;
    }
}

static struct split_unit *from_package(struct split_finder *finder, Dwarf_Die *skeleton)
{
    enum { MOST_COLUMNS = 16 };
    if (!finder->has_sought_package)
        open_package(finder);
    struct package_index index = {finder->package_index.bytes};
    index.version = (uint16_t)index_number(&index, 0, 2);
    index.columns = index_number(&index, 4, 4);
    index.rows = index_number(&index, 8, 4);
    index.slots = index_number(&index, 12, 4);
    uint64_t row = find_row(&index, unit_id(skeleton));
    if (!row || index.columns > MOST_COLUMNS)
        return NULL;

    SCOPED(split_unit_release) struct split_unit *unit = xcalloc(1, sizeof *unit);
    unit->dwarf.sections[DWARF_STR].bytes = finder->package.sections[DWARF_STR].bytes;
    for (uint64_t column = 0; column < index.columns; column++) {
        enum dwarf_section section = section_of_column(&index, column);
        if (section == DWARF_SECTION_COUNT)
            continue;
        struct cursor cursor = cursor_over(finder->package.sections[section].bytes);
        cursor_seek(&cursor, cell(&index, row, column));
        unit->dwarf.sections[section].bytes = cursor_bytes(&cursor, cell(&index, index.rows + row, column));
    }
    return join(finder, skeleton, unit) ? TAKE(unit) : NULL;
}

static struct split_unit *from_dwo_file(const struct split_finder *finder, Dwarf_Die *skeleton, const char *path)
{
    SCOPED(split_unit_release) struct split_unit *unit = xcalloc(1, sizeof *unit);
    SCOPED(error_release) struct error *err = elf_file_open(path, &unit->dwo_file);
    if (!err)
        err = dwarf_file_load(&unit->dwarf, unit->dwo_file, ".dwo");
    return !err && join(finder, skeleton, unit) ? TAKE(unit) : NULL;
}

static struct split_unit *from_folder(const struct split_finder *finder, Dwarf_Die *skeleton, const char *folder,
                                      const char *name)
{
    const char *root = finder->object->root;
    SCOPED_FREE char *path = xformat("%s%s/%s", root, *name == '/' ? "" : folder, name);
    struct split_unit *unit = from_dwo_file(finder, skeleton, path);
    /* What runs in a container may have been built outside it. */
    return unit || !*root ? unit : from_dwo_file(finder, skeleton, path + strlen(root));
}

static struct split_unit *from_dwo_files(const struct split_finder *finder, Dwarf_Die *skeleton, const char *name)
{
    Dwarf_Attribute attribute;
    const char *build_folder = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
    SCOPED_FREE char *home = real_folder_of(finder->object->path, finder->object->root);
    struct split_unit *unit = from_folder(finder, skeleton, build_folder ? build_folder : ".", name);
    if (!unit)
        unit = from_folder(finder, skeleton, home, name);
    return unit ? unit : from_folder(finder, skeleton, home, path_base_name(name));
}

struct split_unit *split_unit_open(struct split_finder *finder, Dwarf_Die *skeleton)
{
    Dwarf_Attribute attribute;
    unsigned kind = dwarf_hasattr(skeleton, DW_AT_dwo_name) ? DW_AT_dwo_name : DW_AT_GNU_dwo_name;
    const char *name = dwarf_formstring(dwarf_attr(skeleton, kind, &attribute));
    if (!name)
        return NULL;
    struct split_unit *unit = from_package(finder, skeleton);
    if (!unit)
        unit = from_dwo_files(finder, skeleton, name);
    if (!unit && !finder->has_warned) {
        finder->has_warned = true;
        struct error *err = error_create("some inlined calls in %s are not shown: %s is missing or of another build",
                                         finder->object->path, name);
        warnings_add(finder->warnings, error_advise(err, "Put the .dwo files, or a .dwp package, beside it."));
    }
    return unit;
}

void split_unit_destroy(struct split_unit *unit)
{
    if (!unit)
        return;
    dwarf_file_deinit(&unit->dwarf);
    elf_file_destroy(unit->dwo_file);
    free(unit);
}

size_t split_unit_memory(const struct split_unit *unit)
{
    bool is_copied = unit->dwo_file && !unit->dwo_file->contents.is_mapped;
    return LIBDW_FILE_SIZE + dwarf_file_memory(&unit->dwarf) + (is_copied ? unit->dwo_file->contents.bytes.size : 0);
}

void split_finder_deinit(struct split_finder *finder)
{
    section_data_deinit(&finder->package_index);
    dwarf_file_deinit(&finder->package);
    elf_file_destroy(finder->package_file);
}
