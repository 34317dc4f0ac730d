#include "object/symbolizer.h"

#include <errno.h>

#include "object/debug_file.h"
#include "object/debug_info.h"
#include "object/debuginfod.h"
#include "object/go_table.h"
#include "object/kallsyms.h"
#include "object/mapped_pages.h"
#include "os/file.h"

/* All that is loaded for an object. */
struct sources {
    struct go_table go;
    bool has_others; /* a Go program may never need the rest */
    struct elf_file *debug_file;
    struct elf_file *shared_file;
    struct code_names names;
    struct debug_info *debug_info;
};

struct symbolizer {
    const struct object *object; /* NULL for the kernel */
    bool is_loaded;
    bool is_spoiled; /* one of its files was overwritten */
    struct warnings warnings;
    struct sources sources;
    struct buffer kernel_text;
    struct symbol_table kernel_symbols;
    struct buffer name;
    struct frame_list answer;
};

static struct elf_file *find_debug_file(const struct object *object, struct warnings *warnings)
{
    if (elf_file_section(object->file, ".debug_info"))
        return NULL;
    struct debug_search search = {object->file, object->path, object->root, ".debug_info", warnings};
    size_t earlier_warnings = warnings->queue.count;
    struct elf_file *file = debug_file_find(&search);
    if (!file)
        warnings_add(warnings, debuginfod_fetch(object_build_id(object), object->path, &file));
    /* One that was split from a build without -g holds only symbols. */
    search.wanted_section = ".symtab";
    if (!file && warnings->queue.count == earlier_warnings && !elf_file_section(object->file, ".symtab"))
        file = debug_file_find(&search);
    return file;
}

static struct elf_file *find_shared_file(const struct object *object, const struct elf_file *file,
                                         struct warnings *warnings)
{
    struct bytes id = debug_file_shared_id(file);
    if (!id.size)
        return NULL;
    struct elf_file *shared =
        debug_file_find_shared(&(struct debug_search){file, object->path, object->root, ".debug_str", warnings});
    if (!shared)
        warnings_add(warnings, debuginfod_fetch(id, file->contents.path, &shared));
    if (!shared)
        warnings_add(warnings,
                     error_create("inlined calls in %s may be missing: the file that dwz made for it was not found",
                                  object->path));
    return shared;
}

static void load_other_sources(struct sources *sources, const struct object *object, struct warnings *warnings)
{
    sources->has_others = true;
    sources->debug_file = object->root_debug_file ? object->root_debug_file : find_debug_file(object, warnings);
    code_names_init(&sources->names, object, sources->debug_file, warnings);
    const struct elf_file *file = sources->debug_file ? sources->debug_file : object->file;
    if (!elf_file_section(file, ".debug_info"))
        return;
    sources->shared_file =
        object->root_shared_file ? object->root_shared_file : find_shared_file(object, file, warnings);
    warnings_add(warnings,
                 debug_info_create(&sources->names, file, sources->shared_file, warnings, &sources->debug_info));
}

static void sources_deinit(struct sources *sources, const struct object *object)
{
    debug_info_destroy(sources->debug_info);
    code_names_deinit(&sources->names);
    if (sources->shared_file != object->root_shared_file)
        elf_file_destroy(sources->shared_file);
    if (sources->debug_file != object->root_debug_file)
        elf_file_destroy(sources->debug_file);
    *sources = (struct sources){0};
}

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
    if (symbolizer->object)
        sources_deinit(&symbolizer->sources, symbolizer->object);
    symbol_table_deinit(&symbolizer->kernel_symbols);
    buffer_deinit(&symbolizer->kernel_text);
    buffer_deinit(&symbolizer->name);
    vec_deinit(&symbolizer->answer.frames);
    warnings_deinit(&symbolizer->warnings);
    free(symbolizer);
}

/* Once a file has been overwritten, gives up all that was read from it. */
static bool check_files(struct symbolizer *symbolizer)
{
    const struct elf_file *files[] = {symbolizer->object->file, symbolizer->sources.debug_file,
                                      symbolizer->sources.shared_file};
    for (size_t i = 0; i < COUNT_OF(files) && !symbolizer->is_spoiled; i++) {
        if (!files[i] || pinned_file_is_intact(&files[i]->contents))
            continue;
        struct error *err =
            error_create("%s was overwritten while in use, so some functions have no names", files[i]->contents.path);
        warnings_add(&symbolizer->warnings, error_advise(err, "Remove a file before you write its new version."));
        sources_deinit(&symbolizer->sources, symbolizer->object);
        symbolizer->is_spoiled = true;
    }
    return !symbolizer->is_spoiled;
}

static void answer_with(struct symbolizer *symbolizer, struct source_frame frame)
{
    symbolizer->answer.frames.count = 0;
    vec_push(&symbolizer->answer.frames, frame);
}

/* An inlined call without a name counts as part of its caller. */
static void drop_nameless_calls(struct frame_list *list)
{
    size_t kept = 1;
    for (size_t i = 1; i < list->frames.count; i++)
        if (list->frames.items[i].function)
            list->frames.items[kept++] = list->frames.items[i];
    list->frames.count = kept;
}

static void look_in_sources(struct symbolizer *symbolizer, struct link_address address)
{
    struct sources *sources = &symbolizer->sources;
    struct frame_list *answer = &symbolizer->answer;
    bool go_table_suffices = sources->go.function_data.size;
    if (go_table_suffices)
        go_table_lookup(&sources->go, address, answer);
    if (answer->frames.count)
        return;
    if (!sources->has_others)
        load_other_sources(sources, symbolizer->object, &symbolizer->warnings);
    if (sources->debug_info)
        debug_info_lookup(sources->debug_info, address, answer);
    if (!answer->frames.count)
        go_table_lookup(&sources->go, address, answer);
    if (!answer->frames.count)
        answer_with(symbolizer, (struct source_frame){0});
    drop_nameless_calls(answer);
    if (!answer->frames.items[0].function) {
        code_names_append(&sources->names, address, &symbolizer->name);
        answer->frames.items[0].function = buffer_text(&symbolizer->name);
    }
}

static void look_in_object(struct symbolizer *symbolizer, struct link_address address)
{
    if (!symbolizer->is_loaded)
        pinned_file_guard_thread();
    if (check_files(symbolizer)) {
        if (!symbolizer->is_loaded)
            go_table_init(&symbolizer->sources.go, symbolizer->object->file);
        look_in_sources(symbolizer, address);
        mapped_pages_trim();
    }
    /* Again, for a file may have changed under the lookup. */
    if (!check_files(symbolizer)) {
        symbolizer->name.size = 0;
        append_place_name(symbolizer->object, address.value, &symbolizer->name);
        answer_with(symbolizer, (struct source_frame){.function = buffer_text(&symbolizer->name)});
    }
}

static struct error *load_kernel_symbols(struct symbolizer *symbolizer)
{
    if (!file_read(&symbolizer->kernel_text, "/proc/kallsyms"))
        return error_from_errno(errno, "kernel functions have no names: cannot read /proc/kallsyms");
    return kallsyms_parse(&symbolizer->kernel_text, &symbolizer->kernel_symbols);
}

static void look_in_kernel(struct symbolizer *symbolizer, uint64_t address)
{
    if (!symbolizer->is_loaded)
        warnings_add(&symbolizer->warnings, load_kernel_symbols(symbolizer));
    const struct symbol *symbol = symbol_table_find(&symbolizer->kernel_symbols, address).symbol;
    symbol_table_display_name(&symbolizer->kernel_symbols, symbol ? symbol->name : "[kernel]", &symbolizer->name);
    answer_with(symbolizer, (struct source_frame){.function = buffer_text(&symbolizer->name)});
}

struct source_frames symbolizer_lookup(struct symbolizer *symbolizer, struct object_offset offset)
{
    symbolizer->name.size = 0;
    symbolizer->answer.frames.count = 0;
    if (symbolizer->object)
        look_in_object(symbolizer, object_link_address(symbolizer->object, offset));
    else
        look_in_kernel(symbolizer, offset.value);
    symbolizer->is_loaded = true;
    return (struct source_frames){symbolizer->answer.frames.items, symbolizer->answer.frames.count};
}

struct error *symbolizer_take_warning(struct symbolizer *symbolizer)
{
    return warnings_take(&symbolizer->warnings);
}

size_t symbolizer_memory(const struct symbolizer *symbolizer)
{
    const struct sources *sources = &symbolizer->sources;
    return code_names_memory(&sources->names) + (sources->debug_info ? debug_info_memory(sources->debug_info) : 0) +
           symbol_table_memory(&symbolizer->kernel_symbols) + symbolizer->kernel_text.capacity;
}
