/* The start of a preloaded agent, in a new program and in the child of a fork. */
#include <linux/limits.h>

#include "agent/entry.h"
#include "agent/hooks.h"
#include "agent/hub.h"
#include "agent/probe.h"
#include "agent/symbols.h"
#include "agent/timer.h"
#include "wire/text.h"

static char agent_path[PATH_MAX];
static char hub_path[64];
static const struct preload PRELOAD = {agent_path, hub_path};
static uint64_t first_stack_top;
static uint64_t first_thread_pointer;

static void erase(char *text)
{
    __builtin_memset(text, 0, text_length(text));
}

/* Takes the agent's two entries out of the environment, and out of /proc/self/environ. */
static bool take_preload(char **environment)
{
    char **entries = preload_find(environment);
    if (!entries)
        return false;
    bool fits = text_copy(agent_path, sizeof agent_path, text_last_part(entries[0], ':')) &&
                text_copy(hub_path, sizeof hub_path, entries[1] + sizeof PRELOAD_HUB - 1);
    erase(entries[0]);
    erase(entries[1]);
    /* Some runtimes look for the auxiliary vector right after the environment. They find a harmless item there. */
    entries[0] = NULL;
    entries[1] = (char *)AT_IGNORE;
    return fits;
}

static void offer_at_start(int fd)
{
    hub_call(CALL_STARTED, fd, NULL);
}

static void offer_after_fork(int fd)
{
    hub_call(CALL_FORKED, fd, NULL);
}

static void join(void (*offer)(int fd))
{
    if (agent_is_retired || !hub_is_live() || session_open(offer, hub_lifeline()) != 0)
        return;
    agent_session->link->entry = (uint64_t)agent_enter;
    timer_install(WIRE_SIGNAL_GLIBC);
    struct agent_thread *thread = thread_claim();
    uint64_t pointer = arch_thread_pointer();
    if (thread)
        enter_thread(thread, 0, pointer == first_thread_pointer ? first_stack_top : pointer);
}

static void on_fork_in_parent(void)
{
    desk_note_hindrance();
    if (agent_session)
        agent_session->has_children = true;
}

static void on_fork_in_child(void)
{
    join(offer_after_fork);
    probes_reopen();
}

void agent_start(char **environment)
{
    if (!take_preload(environment))
        return;
    symbols_make_way_for_sanitizer();
    if (!hub_connect(hub_path))
        return;
    first_stack_top = (uint64_t)environment;
    first_thread_pointer = arch_thread_pointer();
    hook_process(&PRELOAD);
    hook_threads();
    hook_signals();
    int (*register_at_fork)(void (*)(void), void (*)(void), void (*)(void), void *) =
        symbol_in_libc("__register_atfork").address;
    if (register_at_fork)
        register_at_fork(NULL, on_fork_in_parent, on_fork_in_child, NULL);
    join(offer_at_start);
    if (hub_wants_probes()) {
        probes_init(true);
        probes_update();
    }
}
