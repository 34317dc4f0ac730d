#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

long fd_read_at(int fd, void *data, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return -1;
        done += (size_t)MAX(count, 0);
    }
    return (long)done;
}

bool fd_write_all(int fd, struct bytes bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t count = write(fd, bytes.data + done, bytes.size - done);
        if (count < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(count, 0);
    }
    return true;
}

bool file_read(struct buffer *contents, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    SCOPED_FREE char *path = xvformat(path_format, arguments);
    va_end(arguments);

    contents->size = 0;
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    for (;;) {
        uint8_t *room = buffer_reserve(contents, 4 * KIB);
        ssize_t count = read(fd, room, contents->capacity - contents->size);
        if (count == 0)
            return true;
        if (count < 0 && errno != EINTR)
            return false;
        contents->size += (size_t)MAX(count, 0);
    }
}

long file_read_number(const char *path, long fallback)
{
    SCOPED(buffer_deinit) struct buffer contents = {0};
    if (!file_read(&contents, "%s", path))
        return fallback;
    const char *text = buffer_text(&contents);
    char *end;
    long number = strtol(text, &end, 10);
    return end == text ? fallback : number;
}

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
