#include "query/binaries.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>

#include "experiment/archive.h"
#include "os/file.h"
#include "os/time.h"

bool object_has_binary(const struct experiment_object *recorded)
{
    /* We have no copy of the vDSO of 32-bit processes. */
    return recorded->kind == OBJECT_FILE || (recorded->kind == OBJECT_VDSO && strcmp(recorded->path, "[vdso]") == 0);
}

static struct error *check_build_id(const struct experiment_object *recorded, struct object **object)
{
    bool has_id = recorded->kind == OBJECT_VDSO || recorded->build_id.size;
    if (!has_id || bytes_equal(recorded->build_id, object_build_id(*object)))
        return NULL;
    object_destroy(TAKE(*object));
    return error_create("it has changed since the recording (its build ID differs)");
}

static struct error *open_file(const struct experiment_object *recorded, struct object **object)
{
    /* Looked at before it is opened, since the path may by now be that of a device or a pipe. */
    struct stat status;
    if (stat(recorded->path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_create("it is not a regular file");
    SCOPED_FD int fd = open(recorded->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_from_errno(errno, "cannot open it");
    bool looks_same =
        (uint64_t)status.st_size == recorded->size && timespec_to_time(status.st_mtim) == recorded->modified;
    if (!recorded->build_id.size && !looks_same)
        return error_create("it has changed since the recording (its size or time differs)");
    return object_open_fd(fd, recorded->path, NULL, object);
}

struct error *binary_open_installed(const struct experiment_object *recorded, struct object **object)
{
    TRY(recorded->kind == OBJECT_VDSO ? object_open_vdso(object) : open_file(recorded, object));
    return check_build_id(recorded, object);
}

static bool is_same_build(const struct experiment_object *a, const struct experiment_object *b)
{
    return strcmp(a->path, b->path) == 0 && bytes_equal(a->build_id, b->build_id) &&
           (a->build_id.size || (a->size == b->size && a->modified == b->modified));
}

/* One build may have several rows, and is archived for the first. */
static bool belongs_to(const struct experiment *experiment, const struct archived_file *file, uint32_t object)
{
    return is_same_build(&experiment->objects.items[file->object], &experiment->objects.items[object]);
}

const struct archived_file *binary_find_archived(const struct experiment *experiment, uint32_t object,
                                                 enum file_role role)
{
    vec_for(file, &experiment->files)
        if (file->role == role && belongs_to(experiment, file, object))
            return file;
    return NULL;
}

static struct error *make_folder(char **folder)
{
    const char *parent = getenv("TMPDIR");
    SCOPED_FREE char *path = xformat("%s/sonde-XXXXXX", parent && *parent ? parent : "/tmp");
    if (!mkdtemp(path))
        return error_from_errno(errno, "cannot make a folder for its archived copy");
    *folder = TAKE(path);
    return NULL;
}

/* Its own, and those that objects share. */
static struct error *extract_debug_files(const struct experiment *experiment, uint32_t object, const char *folder)
{
    vec_for(file, &experiment->files) {
        SCOPED_FREE char *path = NULL;
        if (file->role == FILE_DEBUG && (!file->object || belongs_to(experiment, file, object)))
            TRY(archive_extract(experiment, file, folder, &path));
    }
    return NULL;
}

/* The folder stands in for the root of the machine that was recorded. */
static struct error *open_archived(struct binary *binary, const struct experiment *experiment, uint32_t object,
                                   const struct archived_file *file)
{
    const struct experiment_object *recorded = &experiment->objects.items[object];
    SCOPED_FREE char *path = NULL;
    TRY(make_folder(&binary->folder));
    TRY(archive_extract(experiment, file, binary->folder, &path));
    TRY(extract_debug_files(experiment, object, binary->folder));
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(errno, "cannot open %s", path);
    TRY(object_open_fd(fd, recorded->path, binary->folder, &binary->object));
    return check_build_id(recorded, &binary->object);
}

struct error *binary_open(struct binary *binary, const struct experiment *experiment, uint32_t object)
{
    *binary = (struct binary){0};
    const struct archived_file *file = binary_find_archived(experiment, object, FILE_BINARY);
    SCOPED(error_release) struct error *of_archive = file ? open_archived(binary, experiment, object, file) : NULL;
    if (file && !of_archive)
        return NULL;
    SCOPED(error_release)
    struct error *err = binary_open_installed(&experiment->objects.items[object], &binary->object);
    return err && of_archive ? TAKE(of_archive) : TAKE(err);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    remove(path);
    return 0;
}

void binary_close(struct binary *binary)
{
    enum { MAX_OPEN_FOLDERS = 8 };
    object_release(&binary->object);
    if (binary->folder)
        nftw(binary->folder, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    free(binary->folder);
}
