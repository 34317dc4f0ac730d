#include "inject/agent_link.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "inject/agent_memory.h"
#include "os/file.h"

struct agent_link *agent_link_open(pid_t pid, pid_t tid, int fd, struct wire_settings settings, struct agent_hub *hub)
{
    SCOPED_FD int memfd = agent_memory_open(tid, fd);
    struct memory_shape shape = {wire_ring_offset(0), RING_SIZE, WIRE_MAX_SLOTS};
    uint32_t slot_limit = memfd < 0 ? 0 : agent_memory_size(memfd, shape);
    struct stat status;
    if (!slot_limit || fstat(memfd, &status) != 0)
        return NULL;
    struct wire_link *shared = mmap(NULL, wire_ring_offset(1), PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
    if (shared == MAP_FAILED)
        return NULL;

    struct agent_link *link = xmalloc(sizeof *link);
    *link = (struct agent_link){
        pid, status.st_ino, shared, wire_ring_offset(1), slot_limit, .hub = hub, .signal = WIRE_SIGNAL_GLIBC};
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
