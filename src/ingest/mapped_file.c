#include "ingest/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "ingest/memory_image.h"
#include "os/file.h"
#include "os/process.h"

#define MAX_IMAGE_SIZE (1 * MIB)

/* Overlay file systems put a layer's number in the high bits. Device numbers differ there too, so they are no help. */
static bool is_mapped_inode(const struct mapping_report *report, const struct stat *status)
{
    return S_ISREG(status->st_mode) && (!report->inode || (uint32_t)status->st_ino == (uint32_t)report->inode);
}

bool mapped_file_status(const struct mapping_report *report, struct stat *status)
{
    if (stat(report->path, status) == 0 && is_mapped_inode(report, status))
        return true;
    SCOPED_FREE char *path = xformat("/proc/%d/root%s", report->pid, report->path);
    return stat(path, status) == 0 && is_mapped_inode(report, status);
}

/* Whether an entry of the process's folder in /proc leads elsewhere than `our_path`. */
static bool leads_elsewhere(pid_t pid, const char *entry, const char *our_path)
{
    SCOPED_FREE char *path = xformat("/proc/%d/%s", pid, entry);
    struct stat ours;
    struct stat theirs;
    return stat(path, &theirs) == 0 && stat(our_path, &ours) == 0 &&
           (ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino);
}

/* Another mount namespace may share our root folder, and still have other things mounted below it. */
static bool has_own_root(pid_t pid)
{
    return leads_elsewhere(pid, "ns/mnt", "/proc/self/ns/mnt") || leads_elsewhere(pid, "root", "/");
}

static struct error *check_build_id(const struct mapping_report *report, struct object **object)
{
    if (!report->build_id.size || bytes_equal(report->build_id, object_build_id(*object)))
        return NULL;
    object_destroy(TAKE(*object));
    return error_create("it has been replaced");
}

static struct error *open_candidate(const struct mapping_report *report, const char *path, struct object **object)
{
    /* Opening a device or a pipe could disturb it. */
    struct stat status;
    if (stat(path, &status) != 0)
        return error_from_errno(errno, "cannot open it");
    if (!is_mapped_inode(report, &status))
        return error_create("it has been replaced");
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_from_errno(errno, "cannot open it");

    SCOPED_FREE char *root =
        path != report->path || has_own_root(report->pid) ? xformat("/proc/%d/root", report->pid) : NULL;
    TRY(object_open_fd(fd, report->path, root, object));
    return check_build_id(report, object);
}

PRINTF_LIKE(3)
static bool try_path(const struct mapping_report *report, struct object **object, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *path = xvformat(format, arguments);
    va_end(arguments);
    SCOPED(error_release) struct error *err = open_candidate(report, path, object);
    return !err;
}

/* Code that is loaded from a memfd or an unlinked file often stays open in the process. */
static bool try_descriptors(const struct mapping_report *report, struct object **object)
{
    enum { MAX_DESCRIPTOR = 64 };
    for (int fd = 3; fd < MAX_DESCRIPTOR; fd++)
        if (try_path(report, object, "/proc/%d/fd/%d", report->pid, fd))
            return true;
    return false;
}

static bool try_memory(const struct mapping_report *report, struct object **object)
{
    SCOPED(buffer_deinit) struct buffer image = {0};
    if (!memory_image_read(report->pid, report->start, &image))
        return false;
    SCOPED(error_release) struct error *err = object_open_image(buffer_bytes(&image), report->path, object);
    if (!err)
        err = check_build_id(report, object);
    return !err;
}

struct error *mapped_file_open(const struct mapping_report *report, struct object **object, bool *is_from_memory)
{
    *is_from_memory = false;
    pid_t pid = report->pid;
    SCOPED(error_release) struct error *err = open_candidate(report, report->path, object);
    if (!err || try_path(report, object, "/proc/%d/root%s", pid, report->path) ||
        try_path(report, object, "/proc/%d/exe", pid) ||
        try_path(report, object, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, report->start,
                 report->start + report->size) ||
        try_descriptors(report, object))
        return NULL;
    *is_from_memory = try_memory(report, object);
    return *is_from_memory ? NULL : TAKE(err);
}

bool mapped_image_open(const struct mapping_report *report, const char *name, struct object **object)
{
    if (report->size > MAX_IMAGE_SIZE)
        return false;
    SCOPED_FREE uint8_t *image = xmalloc(report->size);
    size_t size = process_read_memory(report->pid, report->start, image, report->size);
    SCOPED(error_release) struct error *err = object_open_image((struct bytes){image, size}, name, object);
    return !err;
}
