#include "object/debug_file.h"

#include <libdeflate.h>

#include "os/file.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

struct finder {
    const struct debug_search *search;
    struct bytes build_id;
    bool takes_any;
    bool has_checksum;
    uint32_t checksum;
    VEC(char *) folders;
    struct elf_file *found;
    struct error *refusal; /* the first */
};

static struct finder finder_start(const struct debug_search *search, struct bytes build_id)
{
    struct finder finder = {.search = search, .build_id = build_id};
    const char *list = getenv("SONDE_DEBUG_PATH");
    while (list && *list) {
        size_t length = strcspn(list, ":");
        if (length)
            vec_push(&finder.folders, xmemdup(list, length));
        list += length + (list[length] == ':');
    }
    if (*search->root)
        vec_push(&finder.folders, xformat("%s" SYSTEM_DEBUG_FOLDER, search->root));
    vec_push(&finder.folders, xstrdup(SYSTEM_DEBUG_FOLDER));
    return finder;
}

static struct elf_file *finder_finish(struct finder *finder)
{
    vec_for(folder, &finder->folders)
        free(*folder);
    vec_deinit(&finder->folders);
    if (finder->found)
        error_destroy(finder->refusal);
    else
        warnings_add(finder->search->warnings, finder->refusal);
    return finder->found;
}

/* DWARF 5's .debug_sup names a shared file and gives its checksum. That file has one too, which marks it as such. */
static struct bytes read_supplement(const struct elf_file *file, bool is_shared_file, const char **name)
{
    struct cursor link = cursor_over(elf_file_section_bytes(file, elf_file_section(file, ".debug_sup")));
    cursor_skip(&link, 2); /* version */
    if (cursor_u8(&link) != is_shared_file)
        cursor_fail(&link);
    *name = cursor_string(&link);
    return cursor_bytes(&link, cursor_varint(&link));
}

static struct bytes identity_of(const struct elf_file *file)
{
    const char *name;
    return file->build_id_size ? elf_file_build_id(file) : read_supplement(file, true, &name);
}

static struct error *check_match(const struct finder *finder, const struct elf_file *candidate)
{
    if (finder->takes_any)
        return NULL;
    bool by_id = !finder->has_checksum || (finder->build_id.size && candidate->build_id_size);
    struct bytes image = candidate->contents.bytes;
    if (by_id ? bytes_equal(finder->build_id, identity_of(candidate))
              : libdeflate_crc32(0, image.data, image.size) == finder->checksum)
        return NULL;
    return error_advise(error_create("the debug file %s does not match %s: its %s differs", candidate->contents.path,
                                     finder->search->path, by_id ? "build ID" : "checksum"),
                        "Install the debug file of the same build.");
}

PRINTF_LIKE(2) static void try_path(struct finder *finder, const char *format, ...)
{
    if (finder->found)
        return;
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *path = xvformat(format, arguments);
    va_end(arguments);

    SCOPED(elf_file_release) struct elf_file *candidate = NULL;
    SCOPED(error_release) struct error *err = elf_file_open(path, &candidate);
    if (err ? error_code(err) != 0 : !elf_file_section(candidate, finder->search->wanted_section))
        return;
    if (!err)
        err = check_match(finder, candidate);
    if (!err)
        finder->found = TAKE(candidate);
    else if (!finder->refusal)
        finder->refusal = TAKE(err);
}

static void try_build_id(struct finder *finder)
{
    if (finder->build_id.size < 2)
        return;
    SCOPED(buffer_deinit) struct buffer name = {0};
    for (size_t i = 0; i < finder->build_id.size; i++)
        buffer_format(&name, "%s%02x", i == 1 ? "/" : "", finder->build_id.data[i]);
    vec_for(folder, &finder->folders)
        try_path(finder, "%s/.build-id/%s.debug", *folder, buffer_text(&name));
}

char *real_folder_of(const char *path, const char *root)
{
    char *real = *root ? NULL : realpath(path, NULL);
    if (!real)
        real = xstrdup(path);
    real[path_base_name(real) - real] = '\0';
    return real;
}

static void try_debug_link(struct finder *finder)
{
    const struct debug_search *search = finder->search;
    struct cursor link =
        cursor_over(elf_file_section_bytes(search->file, elf_file_section(search->file, ".gnu_debuglink")));
    const char *name = cursor_string(&link);
    cursor_skip(&link, -link.position % sizeof finder->checksum);
    finder->checksum = cursor_u32(&link);
    if (link.failed || finder->found)
        return;
    finder->has_checksum = true;

    SCOPED_FREE char *home = real_folder_of(search->path, search->root);
    try_path(finder, "%s%s%s", search->root, home, name);
    try_path(finder, "%s%s.debug/%s", search->root, home, name);
    vec_for(folder, &finder->folders) {
        try_path(finder, "%s/%s%s", *folder, home, name);
        try_path(finder, "%s/%s", *folder, name);
    }
}

struct elf_file *debug_file_find(const struct debug_search *search)
{
    struct finder finder = finder_start(search, elf_file_build_id(search->file));
    try_build_id(&finder);
    try_debug_link(&finder);
    return finder_finish(&finder);
}

static struct bytes read_shared_link(const struct elf_file *file, const char **name)
{
    struct cursor link = cursor_over(elf_file_section_bytes(file, elf_file_section(file, ".gnu_debugaltlink")));
    if (!link.size)
        return read_supplement(file, false, name);
    *name = cursor_string(&link);
    return cursor_bytes(&link, cursor_left(&link));
}

struct bytes debug_file_shared_id(const struct elf_file *file)
{
    const char *name;
    return read_shared_link(file, &name);
}

struct elf_file *debug_file_find_shared(const struct debug_search *search)
{
    const char *name;
    struct finder finder = finder_start(search, read_shared_link(search->file, &name));
    if (name[0] == '/') {
        try_path(&finder, "%s%s", search->root, name);
    } else {
        SCOPED_FREE char *home = real_folder_of(search->file->contents.path, "");
        try_path(&finder, "%s%s", home, name);
    }
    try_build_id(&finder);
    bool is_system_file = strncmp(name, SYSTEM_DEBUG_FOLDER, strlen(SYSTEM_DEBUG_FOLDER)) == 0;
    vec_for(folder, &finder.folders)
        try_path(&finder, "%s/%s", *folder, is_system_file ? name + strlen(SYSTEM_DEBUG_FOLDER) : path_base_name(name));
    return finder_finish(&finder);
}

struct elf_file *debug_file_find_package(const struct debug_search *search)
{
    struct finder finder = finder_start(search, (struct bytes){0});
    finder.takes_any = true;
    try_path(&finder, "%s%s.dwp", search->root, search->path);
    vec_for(folder, &finder.folders) {
        try_path(&finder, "%s/%s.dwp", *folder, search->path);
        try_path(&finder, "%s/%s.dwp", *folder, path_base_name(search->path));
    }
    return finder_finish(&finder);
}
