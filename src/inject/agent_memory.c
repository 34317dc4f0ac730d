#include "inject/agent_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/file.h"
#include "wire/protocol.h"

/* The agent's word is not taken for it: opening anything else could have effects. */
int agent_memory_open(pid_t tid, int fd)
{
    static const char EXPECTED[] = "/memfd:" WIRE_MEMFD_NAME " (deleted)";
    SCOPED_FREE char *path = xformat("/proc/%d/fd/%d", tid, fd);
    SCOPED_FD int place = open(path, O_PATH | O_CLOEXEC);
    if (place < 0)
        return -1;
    SCOPED_FREE char *own_path = xformat("/proc/self/fd/%d", place);
    char target[sizeof EXPECTED + 1] = {0};
    if (readlink(own_path, target, sizeof target - 1) < 0 || strcmp(target, EXPECTED) != 0) {
        errno = EBADF;
        return -1;
    }
    return open(own_path, O_RDWR | O_CLOEXEC);
}

/* The file takes no memory until it is written to, but counts against the limit on file size. */
static uint32_t affordable_slots(struct memory_shape shape)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= shape.header_size + shape.slots * shape.slot_size)
        return shape.slots;
    return (uint32_t)MAX(
        limit.rlim_cur > shape.header_size ? (limit.rlim_cur - shape.header_size) / shape.slot_size : 0, 1);
}

uint32_t agent_memory_size(int memfd, struct memory_shape shape)
{
    uint32_t slots = affordable_slots(shape);
    size_t size = shape.header_size + slots * shape.slot_size;
    struct stat status;
    bool is_sized = ftruncate(memfd, (off_t)size) == 0 &&
                    fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
                    fstat(memfd, &status) == 0 && (size_t)status.st_size == size;
    return is_sized ? slots : 0;
}
