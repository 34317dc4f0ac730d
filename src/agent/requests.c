/* What the recorder asks of the agent through ptrace. */
#include <errno.h>

#include "agent/entry.h"
#include "agent/probe.h"
#include "agent/timer.h"

static long close_link(void)
{
    if (!timer_uninstall())
        return -EBUSY;
    session_close();
    return 0;
}

static long open_link(int signal)
{
    if (session_is_live())
        return -EALREADY;
    /* A recorder that was killed leaves its session behind, and a fork leaves the handler. */
    long result = close_link();
    if (result == 0)
        result = session_open(NULL, NULL);
    if (result != 0)
        return result;
    agent_session->link->entry = (uint64_t)agent_enter;
    timer_install(signal);
    return 0;
}

static void release_ended_threads(void)
{
    for (uint32_t slot = 0; slot < agent_session->slot_count; slot++) {
        struct agent_thread *thread = &agent_session->threads[slot];
        if (thread->tid > 0 && thread->ring.control->ended_writer == thread->tid) {
            timer_stop(thread);
            thread_release(thread);
        }
    }
}

static long adopt(pid_t tid)
{
    if (!session_is_live() || agent_session->pid != kernel_pid())
        return -ENOTCONN;
    timer_reinstall();
    release_ended_threads();
    if (thread_find(tid))
        return 0;
    struct agent_thread *thread = thread_claim();
    if (!thread)
        return -ENOMEM;
    /* The recorder is waiting for this call, and would not make room. */
    if (ring_room(&thread->ring) < RING_SIZE / 2) {
        thread_release(thread);
        return -EAGAIN;
    }
    thread_begin(thread, tid, 0);
    timer_start(thread);
    return 0;
}

static long serve(enum agent_request request, long argument)
{
    switch (request) {
    case AGENT_OPEN:
        return open_link((int)argument);
    case AGENT_ADOPT:
        return adopt((pid_t)argument);
    case AGENT_CLOSE:
        return close_link() != 0 || probes_were_used() ? -EBUSY : 0;
    case AGENT_GREET_PROBES:
        probes_init(false);
        return desk_is_live() ? -EALREADY : (long)&agent_probes;
    case AGENT_OPEN_DESK:
        return probes_open(true);
    case AGENT_OBEY:
        return probes_obey(agent_probes.order);
    case AGENT_MEASURE_PROBE:
        return probes_measure((const struct cost_request *)argument);
    case AGENT_SILENCE_PROBES:
        probes_silence();
        return 0;
    case AGENT_RELEASE_PROBES:
        probes_release();
        return 0;
    }
    return -EINVAL;
}

long agent_enter(enum agent_request request, long argument)
{
    long result = serve(request, argument);
    timer_spare_caller();
    return result;
}
