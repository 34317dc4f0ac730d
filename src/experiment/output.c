#include "experiment/output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "experiment/chunk.h"
#include "os/file.h"

/* Each lock is one byte of the file. */
enum lock { LOCK_APPEND = 0, LOCK_RECORDING = 1 };

/* False only if someone else holds it: a file system without locks must still take recordings. */
static bool set_lock(int fd, enum lock lock, short type, bool wait)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = lock, .l_len = 1};
    while (fcntl(fd, wait ? F_OFD_SETLKW : F_OFD_SETLK, &range) != 0)
        if (errno != EINTR)
            return errno != EAGAIN && errno != EACCES;
    return true;
}

bool output_is_being_recorded(int fd)
{
    struct flock range = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = LOCK_RECORDING, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

static int open_file(const char *path, enum output_mode mode, bool *created)
{
    int flags = O_APPEND | O_CLOEXEC | O_NOCTTY;
    if (mode == OUTPUT_EXTEND)
        return open(path, flags | O_RDWR);
    int fd = open(path, flags | O_RDWR | O_CREAT | O_EXCL, 0666);
    *created = fd >= 0;
    if (fd >= 0 || errno != EEXIST || mode == OUTPUT_NEW)
        return fd;
    /* Holding a pipe's reading end too would hide its reader's death. */
    struct stat status;
    bool is_pipe = stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
    return open(path, flags | O_CREAT | (is_pipe ? O_WRONLY : O_RDWR), 0666);
}

static struct error *claim(struct output *output, enum output_mode mode)
{
    struct stat status;
    output->is_regular = fstat(output->fd, &status) == 0 && S_ISREG(status.st_mode);
    if (mode == OUTPUT_EXTEND) {
        uint32_t version;
        output->end = FILE_HEADER_SIZE;
        return file_header_check(output->fd, &version);
    }
    if (output->is_regular && !set_lock(output->fd, LOCK_RECORDING, F_WRLCK, false))
        return error_advise(error_create("another sonde is recording into it"), "Choose another name with -o.");
    return NULL;
}

struct error *output_open(struct output *output, const char *path, enum output_mode mode)
{
    *output = (struct output){0};
    output->fd = open_file(path, mode, &output->was_created);
    if (output->fd < 0)
        return error_from_errno(errno, "cannot write %s", path);
    output->path = xstrdup(path);
    struct error *err = claim(output, mode);
    if (!err)
        return NULL;
    output_close(output);
    return error_wrap(err, "cannot write %s", path);
}

void output_close(struct output *output)
{
    fd_close(&output->fd);
    free(TAKE(output->path));
}

void output_discard(struct output *output)
{
    if (output->was_created && output->path)
        unlink(output->path);
    output_close(output);
}

/* Steps over what others have appended since our last append, and cuts the file off there. */
static struct error *trim_torn_tail(struct output *output)
{
    struct stat status;
    if (fstat(output->fd, &status) != 0)
        return error_from_errno(errno, "cannot write %s", output->path);
    uint64_t size = (uint64_t)status.st_size;
    if (size < output->end)
        return error_create("cannot write %s: something else has truncated it", output->path);

    struct chunk chunk;
    enum chunk_search found = CHUNK_AT_END;
    while (output->end && (found = chunk_find(output->fd, output->end, size, &chunk)) == CHUNK_FOUND)
        output->end = chunk_end(&chunk);
    if (found == CHUNK_DAMAGED)
        return error_create("cannot add to %s: it is damaged at byte %llu", output->path,
                            (unsigned long long)output->end);
    if (size > output->end && ftruncate(output->fd, (off_t)output->end) != 0)
        return error_from_errno(errno, "cannot write %s", output->path);
    return NULL;
}

static struct error *append_locked(struct output *output, struct bytes chunks)
{
    if (output->is_regular)
        TRY(trim_torn_tail(output));
    if (!fd_write_all(output->fd, chunks))
        return error_from_errno(errno, "cannot write %s", output->path);
    output->end += chunks.size;
    return NULL;
}

struct error *output_append(struct output *output, struct bytes chunks, bool wait)
{
    if (!output->is_regular)
        return append_locked(output, chunks);
    if (!set_lock(output->fd, LOCK_APPEND, F_WRLCK, wait))
        return error_from_errno(EAGAIN, "cannot lock %s", output->path);
    struct error *err = append_locked(output, chunks);
    set_lock(output->fd, LOCK_APPEND, F_UNLCK, false);
    return err;
}

static bool copy_contents(int from, int to)
{
    ssize_t count;
    for (off_t offset = 0; (count = sendfile(to, from, &offset, 64 * MIB)) > 0;)
        continue;
    return count == 0;
}

struct error *output_restore(const struct output *output, bool *was_moved)
{
    *was_moved = false;
    struct stat own;
    struct stat named;
    if (!output->is_regular || fstat(output->fd, &own) != 0 ||
        (stat(output->path, &named) == 0 && named.st_dev == own.st_dev && named.st_ino == own.st_ino))
        return NULL;
    *was_moved = own.st_nlink != 0;
    if (*was_moved)
        return NULL;
    SCOPED_FD int fd = open(output->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0 && copy_contents(output->fd, fd))
        return NULL;
    return error_advise(
        error_from_errno(errno, "%s was deleted during the recording, and cannot be written again", output->path),
        "Choose a place that the program leaves alone with -o FILE.");
}
