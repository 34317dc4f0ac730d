#include "object/symbolizer.h"

#include <errno.h>

#include "object/code_names.h"
#include "object/debug_file.h"
#include "object/kallsyms.h"
#include "os/file.h"

struct symbolizer {
    const struct object *object; /* NULL for the kernel */
    bool is_loaded;
    struct warnings warnings;
    struct elf_file *debug_file;
    struct code_names names;
    struct buffer kernel_text;
    struct symbol_table kernel_symbols;
    struct buffer name;
    struct source_frame frame;
};

struct symbolizer *symbolizer_create(struct object *object)
{
    struct symbolizer *symbolizer = xcalloc(1, sizeof *symbolizer);
    symbolizer->object = object;
    return symbolizer;
}

struct symbolizer *symbolizer_create_for_kernel(void)
{
    return symbolizer_create(NULL);
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    code_names_deinit(&symbolizer->names);
    elf_file_destroy(symbolizer->debug_file);
    symbol_table_deinit(&symbolizer->kernel_symbols);
    buffer_deinit(&symbolizer->kernel_text);
    buffer_deinit(&symbolizer->name);
    warnings_deinit(&symbolizer->warnings);
    free(symbolizer);
}

static void load(struct symbolizer *symbolizer)
{
    const struct object *object = symbolizer->object;
    struct warnings *warnings = &symbolizer->warnings;
    symbolizer->is_loaded = true;
    if (object) {
        pinned_file_guard_thread();
        symbolizer->debug_file =
            debug_file_find(&(struct debug_search){object->file, object->path, object->root, ".symtab", warnings});
        code_names_init(&symbolizer->names, object, symbolizer->debug_file, warnings);
    } else if (file_read(&symbolizer->kernel_text, "/proc/kallsyms")) {
        warnings_add(warnings, kallsyms_parse(&symbolizer->kernel_text, &symbolizer->kernel_symbols));
    } else {
        warnings_add(warnings, error_from_errno(errno, "cannot read /proc/kallsyms"));
    }
}

struct source_frames symbolizer_lookup(struct symbolizer *symbolizer, struct object_offset offset)
{
    if (!symbolizer->is_loaded)
        load(symbolizer);
    symbolizer->name.size = 0;
    if (symbolizer->object) {
        code_names_append(&symbolizer->names, object_link_address(symbolizer->object, offset), &symbolizer->name);
    } else {
        const struct symbol *symbol = symbol_table_find(&symbolizer->kernel_symbols, offset.value).symbol;
        symbol_table_display_name(&symbolizer->kernel_symbols, symbol ? symbol->name : "[kernel]", &symbolizer->name);
    }
    symbolizer->frame = (struct source_frame){.function = buffer_text(&symbolizer->name)};
    return (struct source_frames){&symbolizer->frame, 1};
}

struct error *symbolizer_take_warning(struct symbolizer *symbolizer)
{
    return warnings_take(&symbolizer->warnings);
}

size_t symbolizer_memory(const struct symbolizer *symbolizer)
{
    return code_names_memory(&symbolizer->names) + symbol_table_memory(&symbolizer->kernel_symbols) +
           symbolizer->kernel_text.capacity;
}
