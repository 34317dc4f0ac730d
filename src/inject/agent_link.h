/* The recorder's end of the link to one agent. */
#pragma once

#include <sys/types.h>

#include "inject/agent_hub.h"
#include "util/id_map.h"
#include "util/vec.h"

struct link_slot {
    struct ring_reader reader;
    pid_t inner_tid; /* of the thread that writes now, as the process knows it */
    pid_t tid;       /* as the recorder does */
};

struct agent_link {
    pid_t pid;
    uint64_t inode; /* of the memfd, by which /proc/PID/maps shows whether the agent is still there */
    struct wire_link *shared;
    size_t mapped_size;
    uint32_t slot_limit;
    VEC(struct link_slot) slots;
    struct id_map tid_by_inner; /* of the threads that were adopted */

    struct agent_hub *hub;
    struct lifeline *lifeline; /* NULL if the agent watches the hub's */
    int signal;                /* that its timers send */
    uint64_t image;            /* where the agent was injected; 0 if it was preloaded */
};

/* Takes the new memfd that the thread `tid` of the process has open as `fd`. With a `hub`, the link gets a lifeline of
 * its own. Returns NULL with errno set. */
struct agent_link *agent_link_open(pid_t pid, pid_t tid, int fd, struct wire_settings settings, struct agent_hub *hub);
void agent_link_destroy(struct agent_link *link);

/* Takes up the slots that the agent has added. Records that were peeked at become invalid. */
void agent_link_update(struct agent_link *link);
/* Frees the slot of a thread that ended without a RECORD_THREAD_END. */
void agent_link_forget_thread(struct agent_link *link, pid_t tid);
