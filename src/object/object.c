#include "object/object_private.h"

#include <stdatomic.h>
#include <sys/auxv.h>

#include "arch/stubs.h"
#include "object/debug_file.h"

static struct error *check_segments(const struct elf_file *file)
{
    if (!elf_file_segment(file, PT_LOAD))
        return error_create("not a program or shared library: it has no segment to load");
    vec_for(segment, &file->segments)
        if (segment->p_type == PT_LOAD &&
            elf_file_range(file, segment->p_offset, segment->p_filesz).size < segment->p_filesz)
            return error_create("damaged ELF file: it ends before its segments do");
    return NULL;
}

static void pin_debug_files(struct object *object)
{
    /* A symbolizer looks again for what is not found here, and is the one to speak of it. */
    SCOPED(warnings_deinit) struct warnings unheard = {0};
    struct debug_search search = {object->file, object->path, object->root, ".debug_info", &unheard};
    if (!elf_file_section(object->file, ".debug_info"))
        search.file = object->root_debug_file = debug_file_find(&search);
    search.wanted_section = ".debug_str";
    if (search.file && debug_file_shared_id(search.file).size)
        object->root_shared_file = debug_file_find_shared(&search);
}

/* Takes over `file`. */
static struct error *object_create(struct elf_file *file, const char *path, const char *root, struct object **object)
{
    struct error *err = check_segments(file);
    if (err) {
        elf_file_destroy(file);
        return error_wrap(err, "%s", path);
    }
    *object = xmalloc(sizeof **object);
    **object = (struct object){.file = file, .path = xstrdup(path), .root = xstrdup(root ? root : "")};
    if (root)
        pin_debug_files(*object);
    return NULL;
}

struct error *object_open_fd(int fd, const char *path, const char *root, struct object **object)
{
    SCOPED_FREE char *our_path = xformat("%s%s", root ? root : "", path);
    struct elf_file *file;
    TRY(elf_file_open_fd(fd, our_path, &file));
    return object_create(file, path, root, object);
}

struct error *object_open(const char *path, struct object **object)
{
    struct elf_file *file;
    TRY(elf_file_open(path, &file));
    return object_create(file, path, NULL, object);
}

struct error *object_open_image(struct bytes image, const char *path, struct object **object)
{
    struct elf_file *file;
    TRY(elf_file_open_owning((struct bytes){xmemdup(image.data, image.size), image.size}, path, &file));
    return object_create(file, path, NULL, object);
}

struct error *object_open_vdso(struct object **object)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands the address over as a number
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return error_create("this process has no vDSO");
    /* The kernel maps the whole file, which ends with its section headers. */
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return object_open_image((struct bytes){(const uint8_t *)header, size}, "[vdso]", object);
}

void object_destroy(struct object *object)
{
    if (!object)
        return;
    frame_table_deinit(&object->eh_frame);
    frame_table_deinit(&object->debug_frame);
    elf_file_destroy(object->debug_frame_file);
    elf_file_destroy(object->root_debug_file);
    elf_file_destroy(object->root_shared_file);
    elf_file_destroy(object->file);
    free(object->path);
    free(object->root);
    free(object);
}

struct bytes object_build_id(const struct object *object)
{
    return elf_file_build_id(object->file);
}

struct bytes object_image(const struct object *object)
{
    return object->file->contents.bytes;
}

bool object_is_intact(const struct object *object)
{
    return pinned_file_is_intact(&object->file->contents);
}

bool object_is_native(const struct object *object)
{
    return object->file->header.e_machine == ARCH_ELF_MACHINE && object->file->address_size == sizeof(void *);
}

bool object_mapping_delta(const struct object *object, struct object_offset offset, uint64_t size, uint64_t *delta)
{
    /* lld and mold let segments share a page of the file, so a mapping may show the edge of a neighbour. */
    uint64_t mapping_end = offset.value + MIN(size, UINT64_MAX - offset.value);
    uint64_t most_shown = 0;
    vec_for(segment, &object->file->segments) {
        uint64_t start = MAX(offset.value, segment->p_offset);
        uint64_t end = MIN(mapping_end, segment->p_offset + segment->p_filesz);
        if (segment_is_code(segment) && start < end && end - start > most_shown) {
            most_shown = end - start;
            *delta = segment->p_vaddr - segment->p_offset;
        }
    }
    return most_shown > 0;
}

struct link_address object_link_address(const struct object *object, struct object_offset offset)
{
    vec_for(segment, &object->file->segments)
        if (segment->p_type == PT_LOAD && offset.value - segment->p_offset < segment->p_filesz)
            return (struct link_address){offset.value - segment->p_offset + segment->p_vaddr};
    return (struct link_address){offset.value};
}

static void load_debug_frame(struct unwind_module *module)
{
    struct object *object = (struct object *)((char *)module - offsetof(struct object, module));
    module->load_more = NULL;
    const struct elf_file *source = object->file;
    if (!elf_file_section(source, ".debug_frame")) {
        /* The symbolizer comes upon the same files, and is the one to speak of them. */
        SCOPED(warnings_deinit) struct warnings unheard = {0};
        object->debug_frame_file =
            debug_file_find(&(struct debug_search){source, object->path, object->root, ".debug_frame", &unheard});
        source = object->debug_frame_file;
    }
    if (source && elf_file_bias(object->file, source) == 0) {
        frame_table_init_debug(&object->debug_frame, source);
        module->debug_frame = object->debug_frame.section;
    }
}

static void fill_module(struct object *object)
{
    const struct elf_file *file = object->file;
    struct unwind_module *module = &object->module;
    size_t count = 0;
    vec_for(segment, &file->segments)
        if (segment_is_code(segment) && count < MODULE_MAX_SEGMENTS)
            module->code[count++] =
                (struct module_range){elf_file_range(file, segment->p_offset, segment->p_filesz), segment->p_vaddr};
    frame_table_init_eh(&object->eh_frame, file);
    module->eh_frame = object->eh_frame.section;
    module->entry = file->header.e_entry;
    module->load_more = load_debug_frame;
}

struct unwind_module *object_unwind_module(struct object *object)
{
    /* Shared by all objects, since no two modules of a process may have the same ID. */
    static atomic_uint last_id;
    if (!object->module.id) {
        object->module.id = atomic_fetch_add(&last_id, 1) + 1;
        pinned_file_guard_thread();
        if (object_is_intact(object))
            fill_module(object);
    }
    return &object->module;
}
