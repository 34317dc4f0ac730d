#include "object/data_names.h"

#include <inttypes.h>

#include "object/debug_file.h"
#include "object/demangle.h"
#include "object/elf_tables.h"
#include "object/object_private.h"

bool object_has_data_at(const struct object *object, uint64_t address)
{
    vec_for(segment, &object->file->segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W && address - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

static void add_symbols(struct data_names *names, const struct object *object, struct elf_symbols symbols,
                        uint64_t bias)
{
    for (size_t i = 0; i < symbols.count; i++) {
        struct elf_symbol symbol = elf_symbols_get(&symbols, i);
        if (symbol.type != STT_OBJECT || !symbol.size || !object_has_data_at(object, symbol.value + bias))
            continue;
        range_index_add(&names->ranges, symbol.value + bias, symbol.size, (uint32_t)names->names.count);
        vec_push(&names->names, arena_copy(&names->arena, symbol_stem(symbol.name)));
    }
}

void data_names_load(struct data_names *names, const struct object *object)
{
    pinned_file_guard_thread();
    if (!object_is_intact(object))
        return;
    /* The symbolizer comes upon the same files, and is the one to speak of them. */
    SCOPED(warnings_deinit) struct warnings unheard = {0};
    SCOPED(elf_file_release) struct elf_file *found = NULL;
    if (!object->root_debug_file && !elf_file_section(object->file, ".symtab"))
        found = debug_file_find(&(struct debug_search){object->file, object->path, object->root, ".symtab", &unheard});
    const struct elf_file *debug_file = found ? found : object->root_debug_file;
    if (debug_file)
        add_symbols(names, object, elf_static_symbols(debug_file), elf_file_bias(object->file, debug_file));
    add_symbols(names, object, elf_static_symbols(object->file), 0);
    add_symbols(names, object, elf_dynamic_symbols(object->file), 0);
    range_index_sort(&names->ranges);
}

void data_names_deinit(struct data_names *names)
{
    range_index_deinit(&names->ranges);
    vec_deinit(&names->names);
    arena_deinit(&names->arena);
}

bool data_names_append(const struct data_names *names, uint64_t address, struct buffer *name)
{
    const struct range *range = range_index_find(&names->ranges, address);
    if (!range)
        return false;
    demangle(text_bytes(names->names.items[range->id]), name);
    if (address != range->start)
        buffer_format(name, "+%" PRIu64, address - range->start);
    return true;
}
