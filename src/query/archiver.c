#include "query/archiver.h"

#include <sys/stat.h>

#include "experiment/archive.h"
#include "object/debug_file.h"
#include "object/debuginfod.h"
#include "os/file.h"
#include "os/time.h"
#include "query/binaries.h"
#include "query/naming.h"
#include "util/string_pool.h"

/* Where debuggers, and sonde, look below a root. */
#define DEBUG_FOLDER "/usr/lib/debug"
#define LARGEST_SOURCE (64 * MIB)

/* Source files that share a fate, told of in one warning. */
struct source_list {
    size_t count;
    const char *example;
};

struct archiver {
    struct experiment *experiment;
    struct archive_result *result;
    struct addition addition;
    struct string_pool seen; /* the build IDs and paths of this run */
    struct source_list missing;
    struct source_list changed;
};

static void archiver_deinit(struct archiver *archiver)
{
    addition_close(&archiver->addition);
    string_pool_deinit(&archiver->seen);
}

static bool is_first_sight(struct archiver *archiver, const char *path, struct bytes build_id)
{
    SCOPED(buffer_deinit) struct buffer key = {0};
    buffer_append(&key, path, strlen(path) + 1);
    buffer_append(&key, build_id.data, build_id.size);
    uint32_t known = string_pool_count(&archiver->seen);
    return string_pool_intern(&archiver->seen, buffer_bytes(&key)) == known;
}

static struct error *keep(struct archiver *archiver, struct archived_file file, struct bytes contents)
{
    if (archive_find(archiver->experiment, &file, contents))
        return NULL;
    TRY(archive_add(&archiver->addition, &file, contents));
    archiver->result->added[file.role]++;
    archiver->result->added_bytes += contents.size;
    return NULL;
}

/* `object` is 0 for a file that objects share. */
static struct error *keep_debug_file(struct archiver *archiver, uint32_t object, const struct elf_file *file)
{
    struct bytes id = elf_file_build_id(file);
    SCOPED(buffer_deinit) struct buffer path = {0};
    if (id.size > 1) {
        buffer_append_text(&path, DEBUG_FOLDER "/.build-id/");
        for (size_t i = 0; i < id.size; i++)
            buffer_format(&path, "%s%02x", i == 1 ? "/" : "", id.data[i]);
        buffer_append_text(&path, ".debug");
    } else {
        const char *binary = archiver->experiment->objects.items[object].path;
        buffer_format(&path, DEBUG_FOLDER "%.*s%s", (int)(path_base_name(binary) - binary), binary,
                      path_base_name(file->contents.path));
    }
    if (!is_first_sight(archiver, buffer_text(&path), id))
        return NULL;
    return keep(archiver, (struct archived_file){FILE_DEBUG, object, buffer_text(&path), id}, file->contents.bytes);
}

static struct elf_file *find_debug_file(struct debug_search search)
{
    if (elf_file_section(search.file, ".debug_info"))
        return NULL;
    search.wanted_section = ".debug_info";
    struct elf_file *file = debug_file_find(&search);
    if (!file)
        warnings_add(search.warnings, debuginfod_fetch(elf_file_build_id(search.file), search.path, &file));
    search.wanted_section = ".symtab";
    return file || elf_file_section(search.file, ".symtab") ? file : debug_file_find(&search);
}

static struct elf_file *find_shared_file(struct debug_search search)
{
    struct bytes id = debug_file_shared_id(search.file);
    search.wanted_section = ".debug_str";
    struct elf_file *file = id.size ? debug_file_find_shared(&search) : NULL;
    if (id.size && !file)
        warnings_add(search.warnings, debuginfod_fetch(id, search.path, &file));
    return file;
}

static struct error *keep_debug_files(struct archiver *archiver, uint32_t object)
{
    const char *path = archiver->experiment->objects.items[object].path;
    SCOPED(elf_file_release) struct elf_file *binary = NULL;
    SCOPED(warnings_deinit) struct warnings warnings = {0};
    TRY(elf_file_open(path, &binary));
    SCOPED(elf_file_release)
    struct elf_file *debug = find_debug_file((struct debug_search){binary, path, "", .warnings = &warnings});
    SCOPED(elf_file_release)
    struct elf_file *shared =
        find_shared_file((struct debug_search){debug ? debug : binary, path, "", .warnings = &warnings});
    for (struct error *warning; (warning = warnings_take(&warnings)); error_destroy(warning))
        experiment_warn(archiver->experiment, "%s", error_message(warning));
    if (debug)
        TRY(keep_debug_file(archiver, object, debug));
    return shared ? keep_debug_file(archiver, 0, shared) : NULL;
}

static struct error *keep_object(struct archiver *archiver, uint32_t id)
{
    struct experiment *experiment = archiver->experiment;
    const struct experiment_object *recorded = &experiment->objects.items[id];
    SCOPED(object_release) struct object *object = NULL;
    SCOPED(error_release) struct error *err = binary_open_installed(recorded, &object);
    if (err && !binary_find_archived(experiment, id, FILE_BINARY))
        experiment_warn(experiment, "%s is not archived: %s", recorded->path, error_message(err));
    if (err || !is_first_sight(archiver, recorded->path, recorded->build_id))
        return NULL;
    TRY(keep(archiver, (struct archived_file){FILE_BINARY, id, recorded->path, recorded->build_id},
             object_image(object)));
    return recorded->kind == OBJECT_FILE ? keep_debug_files(archiver, id) : NULL;
}

static struct error *keep_objects(struct archiver *archiver)
{
    const struct experiment *experiment = archiver->experiment;
    SCOPED_FREE bool *has_frames = xcalloc(experiment->objects.count, sizeof *has_frames);
    vec_for(frame, &experiment->frames)
        has_frames[frame->object] = true;
    for (uint32_t i = 1; i < experiment->objects.count; i++)
        if (has_frames[i] && object_has_binary(&experiment->objects.items[i]))
            TRY(keep_object(archiver, i));
    return NULL;
}

static void list_source(struct source_list *list, const char *path)
{
    /* A whole path is more likely one of the user's own files than one of a distribution's build. */
    if (!list->count++ || (path[0] == '/' && list->example[0] != '/'))
        list->example = path;
}

static bool has_source(const struct experiment *experiment, const char *path)
{
    vec_for(file, &experiment->files)
        if (file->role == FILE_SOURCE && strcmp(file->path, path) == 0)
            return true;
    return false;
}

static struct error *keep_source(struct archiver *archiver, const char *path)
{
    const struct run_fact *started = &archiver->experiment->facts[FACT_STARTED];
    if (!*path || !is_first_sight(archiver, path, (struct bytes){0}))
        return NULL;
    /* The copy that was archived first is the nearer to what was compiled. */
    if (has_source(archiver->experiment, path))
        return NULL;
    struct stat status;
    SCOPED(buffer_deinit) struct buffer contents = {0};
    if (path[0] != '/' || stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
        (uint64_t)status.st_size > LARGEST_SOURCE || !file_read(&contents, "%s", path)) {
        list_source(&archiver->missing, path);
        return NULL;
    }
    struct archived_file file = {FILE_SOURCE, .path = path, .modified = timespec_to_time(status.st_mtim)};
    if (started->known && file.modified > started->number + archiver->experiment->duration)
        list_source(&archiver->changed, path);
    return keep(archiver, file, buffer_bytes(&contents));
}

static void warn_of_sources(struct experiment *experiment, const struct source_list *list, const char *fate)
{
    if (list->count == 1)
        experiment_warn(experiment, "the source file %s %s", list->example, fate);
    else if (list->count)
        experiment_warn(experiment, "%zu source files, such as %s, %s", list->count, list->example, fate);
}

static struct error *keep_sources(struct archiver *archiver)
{
    struct experiment *experiment = archiver->experiment;
    name_missing_frames(experiment);
    vec_for(name, &experiment->names) {
        TRY(keep_source(archiver, experiment->strings.items[name->file]));
        TRY(keep_source(archiver, experiment->strings.items[experiment->functions.items[name->function].file]));
    }
    warn_of_sources(experiment, &archiver->missing, "could not be found on this machine");
    warn_of_sources(experiment, &archiver->changed, "changed after the recording, so lines may not match");
    return NULL;
}

struct error *archiver_run(struct experiment *experiment, bool with_sources, struct archive_result *result)
{
    *result = (struct archive_result){0};
    SCOPED(archiver_deinit) struct archiver archiver = {experiment, result};
    TRY(addition_open(&archiver.addition, experiment));
    TRY(keep_objects(&archiver));
    return with_sources ? keep_sources(&archiver) : NULL;
}
