#include "object/code_names.h"

#include <inttypes.h>

#include "arch/stubs.h"
#include "os/file.h"

/* How far an exported symbol is believed to reach when neither a size nor an FDE tells. */
enum { BLIND_REACH = 256 };

struct extent {
    struct link_address start;
    uint64_t size;
};

static bool find_fde(struct code_names *names, uint64_t address, struct extent *fde)
{
    const struct elf_file *file = names->object->file;
    if (!names->has_eh_frame)
        frame_table_init_eh(&names->eh_frame, file);
    names->has_eh_frame = true;
    if (cfi_find_range(&names->eh_frame.section, (struct link_address){address}, &fde->start, &fde->size))
        return true;
    if (!names->has_debug_frame)
        frame_table_init_debug(&names->debug_frame, file);
    names->has_debug_frame = true;
    return cfi_find_range(&names->debug_frame.section, (struct link_address){address}, &fde->start, &fde->size);
}

/* Some of the vDSO's functions only jump to a body that has no symbol. The body gets the name too, unless another
 * function has come first, and then neither name would be true. */
static void add_vdso_body(struct code_names *names, const struct elf_symbol *entry, struct id_map *bodies)
{
    struct cursor code = cursor_over(elf_file_bytes_at(names->object->file, entry->value));
    uint64_t target;
    struct extent fde;
    if (!tail_jump_target(cursor_bytes(&code, entry->size), entry->value, &target) || !find_fde(names, target, &fde) ||
        fde.start.value != target)
        return;
    uint32_t next = (uint32_t)names->symbols.symbols.count;
    uint32_t id = id_map_intern(bodies, target, next);
    if (id == next)
        symbol_table_add(&names->symbols, (struct symbol){.name = entry->name, .is_label = true}, target, fde.size);
    else
        names->symbols.symbols.items[id].name = "";
}

/* The weak aliases, which lack the prefix __vdso_, are left out, since they would look like libc's functions calling
 * themselves. */
static void add_vdso_symbols(struct code_names *names, struct elf_symbols symbols)
{
    SCOPED(id_map_deinit) struct id_map bodies = {0};
    for (size_t i = 0; i < symbols.count; i++) {
        struct elf_symbol entry = elf_symbols_get(&symbols, i);
        if (entry.type != STT_FUNC || entry.binding == STB_WEAK)
            continue;
        symbol_table_add(&names->symbols, (struct symbol){.name = entry.name}, entry.value, entry.size);
        add_vdso_body(names, &entry, &bodies);
    }
}

static bool is_vdso(const struct elf_file *file, const struct elf_symbols *symbols)
{
    uint64_t name = elf_dynamic_value(file, DT_SONAME);
    const char *text = name ? string_table_at(symbols->names, name) : "";
    return strcmp(text, "linux-vdso.so.1") == 0 || strcmp(text, "linux-gate.so.1") == 0;
}

static bool add_static_symbols(struct code_names *names, const struct elf_file *source)
{
    if (!source)
        return false;
    const struct elf_file *file = names->object->file;
    struct elf_symbols symbols = elf_static_symbols(source);
    symbol_table_add_elf(&names->symbols, symbols, file, elf_file_bias(file, source));
    return symbols.count > 0;
}

void code_names_init(struct code_names *names, const struct object *object, const struct elf_file *debug_file,
                     struct warnings *warnings)
{
    *names = (struct code_names){.object = object};
    const struct elf_file *file = object->file;
    names->has_all_symbols = add_static_symbols(names, debug_file) || add_static_symbols(names, file);
    if (!names->has_all_symbols) {
        warnings_add(warnings, mini_debug_info_open(file, &names->mini_debug_file));
        names->has_all_symbols = add_static_symbols(names, names->mini_debug_file);
    }
    struct elf_symbols exported = elf_dynamic_symbols(file);
    if (is_vdso(file, &exported))
        add_vdso_symbols(names, exported);
    else
        symbol_table_add_elf(&names->symbols, exported, file, 0);
    symbol_table_finish(&names->symbols);
}

void code_names_deinit(struct code_names *names)
{
    symbol_table_deinit(&names->symbols);
    plt_table_deinit(&names->plt);
    frame_table_deinit(&names->eh_frame);
    frame_table_deinit(&names->debug_frame);
    elf_file_destroy(names->mini_debug_file);
    *names = (struct code_names){0};
}

void append_place_name(const struct object *object, uint64_t address, struct buffer *name)
{
    buffer_format(name, "%s+0x%" PRIx64, path_base_name(object->path), address);
}

/* Whether a symbol without a size, which has no other between it and the address, may be taken to cover it. */
static bool plausibly_covers(struct code_names *names, uint64_t start, uint64_t address)
{
    const struct elf_file *file = names->object->file;
    if (elf_file_code_section_at(file, start) != elf_file_code_section_at(file, address))
        return false;
    struct extent fde;
    if (find_fde(names, address, &fde))
        return fde.start.value <= start;
    return names->has_all_symbols || (address - start < BLIND_REACH && !find_fde(names, start, &fde));
}

static bool append_symbol_name(struct code_names *names, uint64_t address, struct buffer *name)
{
    struct symbol_match match = symbol_table_find(&names->symbols, address);
    if (!match.symbol || !(match.is_sized || plausibly_covers(names, match.start, address)))
        return false;
    symbol_table_display_name(&names->symbols, match.symbol->name, name);
    return true;
}

static bool append_stub_name(struct code_names *names, uint64_t address, struct buffer *name)
{
    struct plt_target target;
    if (!plt_table_find(&names->plt, names->object->file, address, &target))
        return false;
    if (target.name)
        symbol_table_display_name(&(struct symbol_table){0}, target.name, name);
    else if (!append_symbol_name(names, target.resolver, name))
        append_place_name(names->object, target.resolver, name);
    buffer_append_text(name, "@plt");
    return true;
}

void code_names_append(struct code_names *names, struct link_address address, struct buffer *name)
{
    const struct elf_file *file = names->object->file;
    if ((plt_section_holds(file, address.value) && append_stub_name(names, address.value, name)) ||
        append_symbol_name(names, address.value, name) ||
        (!file->sections.count && append_stub_name(names, address.value, name)))
        return;
    struct extent fde;
    append_place_name(names->object, find_fde(names, address.value, &fde) ? fde.start.value : address.value, name);
}

size_t code_names_memory(const struct code_names *names)
{
    size_t fdes = names->eh_frame.section.index_count + names->debug_frame.section.index_count;
    return symbol_table_memory(&names->symbols) + names->plt.by_slot.capacity * sizeof(struct id_map_slot) +
           fdes * sizeof(struct cfi_index_entry) +
           (names->mini_debug_file ? names->mini_debug_file->contents.bytes.size : 0);
}
