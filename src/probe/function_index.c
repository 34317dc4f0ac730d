#include "probe/function_index.h"

#include "object/debug_file.h"
#include "object/demangle.h"
#include "probe/code_map.h"
#include "unwind/cfi_row.h"

struct function_index *function_index_create(struct object *object, const char *path)
{
    struct function_index *index = xmalloc(sizeof *index);
    *index = (struct function_index){.object = object, .file = object->file, .path = xstrdup(path)};
    return index;
}

void function_index_destroy(struct function_index *index)
{
    if (!index)
        return;
    code_map_destroy(index->map);
    plt_table_deinit(&index->plt);
    id_map_deinit(&index->obstacles);
    id_map_deinit(&index->plain_endings);
    arena_deinit(&index->names);
    frame_table_deinit(&index->eh_frame);
    frame_table_deinit(&index->debug_frame);
    elf_file_destroy(index->debug_file);
    vec_deinit(&index->symbols);
    free(index->path);
    free(index);
}

struct bytes function_index_code(const struct function_index *index, uint64_t address)
{
    vec_for(segment, &index->file->segments) {
        uint64_t offset = address - segment->p_vaddr;
        if (segment_is_code(segment) && offset < segment->p_filesz)
            return elf_file_range(index->file, segment->p_offset + offset, segment->p_filesz - offset);
    }
    return (struct bytes){0};
}

static void add_elf_symbols(struct function_index *index, struct elf_symbols symbols, uint64_t bias)
{
    for (size_t i = 0; i < symbols.count; i++) {
        struct elf_symbol entry = elf_symbols_get(&symbols, i);
        bool may_be_code = entry.type == STT_FUNC || entry.type == STT_GNU_IFUNC || entry.type == STT_NOTYPE;
        if (!may_be_code || entry.section == SHN_UNDEF || entry.section == SHN_ABS ||
            !function_index_code(index, entry.value + bias).size)
            continue;
        struct symbol symbol = symbol_from_elf(&entry);
        vec_push(&index->symbols, (struct code_symbol){symbol, entry.value + bias, entry.size});
    }
}

static void add_go_symbols(struct function_index *index)
{
    go_table_init(&index->go, index->file);
    for (uint64_t i = 0; i < index->go.function_count; i++) {
        struct go_function function = go_table_function(&index->go, i);
        if (function_index_code(index, function.address).size)
            vec_push(&index->symbols, (struct code_symbol){{function.name}, function.address, function.size});
    }
}

void function_index_load(struct function_index *index)
{
    pinned_file_guard_thread();
    if (index->has_own_symbols || !object_is_intact(index->object))
        return;
    index->has_own_symbols = true;
    add_elf_symbols(index, elf_dynamic_symbols(index->file), 0);
    add_elf_symbols(index, elf_static_symbols(index->file), 0);
    add_go_symbols(index);
    frame_table_init_eh(&index->eh_frame, index->file);
}

static struct elf_file *find_debug_file(const struct function_index *index)
{
    const struct object *object = index->object;
    if (object->root_debug_file)
        return object->root_debug_file;
    /* The symbolizer comes upon the same files, and is the one to speak of them. */
    SCOPED(warnings_deinit) struct warnings unheard = {0};
    return debug_file_find(&(struct debug_search){index->file, object->path, object->root, ".symtab", &unheard});
}

void function_index_load_all(struct function_index *index)
{
    function_index_load(index);
    if (index->has_all_symbols || !index->has_own_symbols)
        return;
    index->has_all_symbols = true;
    if (elf_file_section(index->file, ".symtab"))
        return;
    struct elf_file *source = find_debug_file(index);
    if (!source)
        error_destroy(mini_debug_info_open(index->file, &source));
    if (source != index->object->root_debug_file)
        index->debug_file = source;
    if (source)
        add_elf_symbols(index, elf_static_symbols(source), elf_file_bias(index->file, source));
}

const struct cfi_section *function_index_debug_frame(struct function_index *index)
{
    /* That of Go is compressed, and tells nothing that its table does not. */
    if (!index->has_debug_frame && !index->go.function_count)
        frame_table_init_debug(&index->debug_frame, index->file);
    index->has_debug_frame = true;
    return &index->debug_frame.section;
}

bool function_index_fde(struct function_index *index, uint64_t address, struct fde *fde)
{
    struct link_address link = {address};
    return fde_find(&index->eh_frame.section, link, fde) || fde_find(function_index_debug_frame(index), link, fde);
}

enum entry_state function_index_entry_state(struct function_index *index, uint64_t address)
{
    struct fde fde;
    struct cfi_row row;
    if (!function_index_fde(index, address, &fde) || !cfi_row_at(&fde, (struct link_address){address}, &row))
        return ENTRY_STATE_CALLED;
    const struct cfi_rule *return_rule = &row.registers[ARCH_PC];
    if (fde.cie.is_signal_frame || return_rule->kind == CFI_UNDEFINED)
        return ENTRY_STATE_UNCALLED;
    bool is_fresh = !row.cfa_expression.size && row.cfa_register == ARCH_SP && row.cfa_offset == ARCH_WORD_SIZE &&
                    return_rule->kind == CFI_AT_OFFSET && return_rule->offset == -ARCH_WORD_SIZE;
    return is_fresh ? ENTRY_STATE_CALLED : ENTRY_STATE_IN_FRAME;
}

bool function_index_is_go(const struct function_index *index, uint64_t address)
{
    if (!index->go.function_count)
        return false;
    struct go_function last = go_table_function(&index->go, index->go.function_count - 1);
    return address >= index->go.text && address < last.address + last.size;
}

bool symbol_has_suffix(const char *name, const char *word)
{
    return strstr(name, word) && strstr(name + symbol_stem(name).size, word);
}

bool code_symbol_is_function(const struct function_index *index, const struct code_symbol *symbol)
{
    const char *name = symbol->symbol.name;
    /* Go's linker marks places with symbols of the type of functions, and mold does so with its stubs. */
    bool is_mark =
        index->go.function_count && (strcmp(name, "runtime.text") == 0 || strcmp(name, "runtime.etext") == 0 ||
                                     strcmp(name, "go.buildid") == 0 || strncmp(name, "go:", strlen("go:")) == 0);
    return *name && !symbol->symbol.is_label && !is_mark && !symbol_has_suffix(name, ".cold") &&
           !plt_section_holds(index->file, symbol->address);
}

struct function code_symbol_function(struct function_index *index, const struct code_symbol *symbol)
{
    struct function function = {symbol->address, symbol->size, symbol->symbol.name};
    struct fde fde;
    if (!function.size && function_index_fde(index, function.address, &fde))
        function.size = fde.start + fde.size - function.address;
    return function;
}
