/* The process's link to the recorder. */
#include <errno.h>

#include "agent/agent.h"
#include "agent/shared_memory.h"

struct agent_session *agent_session;
_Atomic bool agent_is_retired;

long session_open(void (*offer)(int fd), const wire_lifeline *lifeline)
{
    if (!agent_session && !(agent_session = kernel_allocate_unshared(sizeof *agent_session)))
        return -ENOMEM;
    struct wire_link *link;
    long result = shared_memory_open(offer, sizeof *link, wire_ring_offset(1), (void **)&link);
    if (result != 0)
        return result;
    if (link->magic != WIRE_MAGIC) {
        kernel_unmap(link, sizeof *link);
        return -ENOTCONN;
    }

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
    /* The ring of the slot before is the nearest place to start from. */
    const uint8_t *before = slot ? agent_session->threads[slot - 1].ring.data : NULL;
    return before ? shared_memory_reach(before, RING_SIZE, RING_SIZE)
                  : shared_memory_reach(agent_session->link, wire_ring_offset(slot), RING_SIZE);
}
