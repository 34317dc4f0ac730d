#include "inject/agent_link.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/file.h"

/* The agent's word is not taken for it: opening anything else could have effects. */
static int open_memfd(pid_t tid, int fd)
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
static uint32_t affordable_slots(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= wire_ring_offset(WIRE_MAX_SLOTS))
        return WIRE_MAX_SLOTS;
    return limit.rlim_cur < wire_ring_offset(1) ? 1 : (uint32_t)((limit.rlim_cur - wire_ring_offset(0)) / RING_SIZE);
}

struct agent_link *agent_link_open(pid_t pid, pid_t tid, int fd, struct wire_settings settings, struct agent_hub *hub)
{
    SCOPED_FD int memfd = open_memfd(tid, fd);
    uint32_t slot_limit = affordable_slots();
    struct stat status;
    /* With the seals, the target cannot take the memory from under the recorder. */
    if (memfd < 0 || ftruncate(memfd, (off_t)wire_ring_offset(slot_limit)) != 0 ||
        fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0 || fstat(memfd, &status) != 0 ||
        (size_t)status.st_size != wire_ring_offset(slot_limit))
        return NULL;
    struct wire_link *shared = mmap(NULL, wire_ring_offset(1), PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
    if (shared == MAP_FAILED)
        return NULL;

    struct agent_link *link = xmalloc(sizeof *link);
    *link = (struct agent_link){pid, status.st_ino, shared, wire_ring_offset(1), slot_limit, .hub = hub};
    if (hub)
        link->lifeline = agent_hub_hold(hub, memfd);
    else
        shared->lifeline = FUTEX_TID_MASK;
    shared->settings = settings;
    shared->slot_limit = slot_limit;
    shared->magic = WIRE_MAGIC;
    return link;
}

void agent_link_destroy(struct agent_link *link)
{
    link->shared->lifeline = 0;
    agent_hub_cut(link->hub, link->lifeline);
    munmap(link->shared, link->mapped_size);
    vec_deinit(&link->slots);
    id_map_deinit(&link->tid_by_inner);
    free(link);
}

void agent_link_update(struct agent_link *link)
{
    uint32_t count = link->shared->slot_count;
    if (count <= link->slots.count || count > link->slot_limit)
        return;
    void *memory = mremap(link->shared, link->mapped_size, wire_ring_offset(count), MREMAP_MAYMOVE);
    if (memory == MAP_FAILED)
        return;
    link->shared = memory;
    link->mapped_size = wire_ring_offset(count);
    vec_resize(&link->slots, count);
    for (uint32_t slot = 0; slot < count; slot++) {
        link->slots.items[slot].reader.control = &link->shared->rings[slot];
        link->slots.items[slot].reader.data = (const uint8_t *)memory + wire_ring_offset(slot);
    }
}

void agent_link_forget_thread(struct agent_link *link, pid_t tid)
{
    vec_for(slot, &link->slots) {
        if (slot->tid != tid)
            continue;
        slot->reader.control->ended_writer = slot->inner_tid;
        id_map_remove(&link->tid_by_inner, (uint64_t)slot->inner_tid);
        slot->tid = 0;
    }
}
