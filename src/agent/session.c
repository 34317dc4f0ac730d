/* The process's link to the recorder: memory that both have mapped, and that no descriptor refers to. */
#include <errno.h>
#include <unistd.h>

#include "agent/agent.h"

struct agent_session *agent_session;
_Atomic bool agent_is_retired;

static long allocate_session(void)
{
    struct agent_session *session = kernel_allocate(sizeof *session);
    if (!session)
        return -ENOMEM;
    long result = SYSCALL(madvise, (long)session, sizeof *session, MADV_WIPEONFORK);
    if (result != 0) {
        kernel_unmap(session, sizeof *session);
        return result;
    }
    /* A huge page would be cleared in full for the few bytes that are used. */
    SYSCALL(madvise, (long)session, sizeof *session, MADV_NOHUGEPAGE);
    agent_session = session;
    return 0;
}

/* The file is still empty if the recorder did not take it. */
static struct wire_link *map_link(long fd)
{
    if (SYSCALL(lseek, fd, 0, SEEK_END) < (long)wire_ring_offset(1))
        return NULL;
    long address = SYSCALL(mmap, 0, sizeof(struct wire_link), PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    if (syscall_failed(address))
        return NULL;
    struct wire_link *link = (struct wire_link *)address;
    if (link->magic != WIRE_MAGIC) {
        kernel_unmap(link, sizeof *link);
        return NULL;
    }
    /* The rings inherit both. */
    SYSCALL(madvise, address, sizeof *link, MADV_DONTFORK);
    SYSCALL(madvise, address, sizeof *link, MADV_DONTDUMP);
    return link;
}

long session_open(void (*offer)(int fd), const wire_lifeline *lifeline)
{
    long result = agent_session ? 0 : allocate_session();
    if (result != 0)
        return result;
    long fd = SYSCALL(memfd_create, (long)WIRE_MEMFD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return fd;
    if (offer)
        offer((int)fd);
    struct wire_link *link = map_link(fd);
    SYSCALL(close, fd);
    if (!link)
        return -ENOTCONN;

    agent_session->pid = kernel_pid();
    agent_session->settings = link->settings;
    agent_session->lifeline = lifeline ? lifeline : &link->lifeline;
    agent_session->link = link;
    return 0;
}

void session_close(void)
{
    struct agent_session *session = agent_session;
    if (!session)
        return;
    agent_session = NULL;
    for (uint32_t slot = 0; slot < session->slot_count; slot++)
        kernel_unmap(session->threads[slot].ring.data, RING_SIZE);
    kernel_unmap(session->link, sizeof *session->link);
    kernel_unmap(session, sizeof *session);
}

uint8_t *session_map_ring(uint32_t slot)
{
    /* With an old size of 0, mremap makes a second mapping of the same file, which may reach further. The ring of the
     * slot before is the nearest place to start from. */
    uint8_t *before = slot ? agent_session->threads[slot - 1].ring.data : NULL;
    long start = before ? (long)before : (long)agent_session->link;
    long skipped = before ? RING_SIZE : (long)wire_ring_offset(slot);
    long address = SYSCALL(mremap, start, 0, skipped + RING_SIZE, MREMAP_MAYMOVE);
    if (syscall_failed(address))
        return NULL;
    SYSCALL(munmap, address, skipped);
    return (uint8_t *)(address + skipped);
}
