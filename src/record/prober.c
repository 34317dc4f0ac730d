#include "record/prober.h"

#include "os/file.h"
#include "probe/unmatched.h"

struct error *prober_init(struct prober *prober, struct agents *agents, const struct probing *probing,
                          enum desk_mode mode, struct probes_listener listener)
{
    prober->agents = agents ? agents : &prober->own_agents;
    prober->listener = listener.catalog;
    if (!agents)
        TRY(agents_init(prober->agents, (struct agent_listener){0}, 0));
    prober->bell = (struct pollfd){.fd = agent_hub_fd(prober->agents->hub), .events = POLLIN};
    prober->probes = probes_create(prober->agents, listener, (struct probes_options){mode, probing->allows_traps});
    vec_for(request, &probing->requests)
        catalog_add(probes_catalog(prober->probes), *request);
    return NULL;
}

void prober_deinit(struct prober *prober)
{
    if (prober->probes)
        probes_destroy(prober->probes);
    if (prober->agents == &prober->own_agents)
        agents_deinit(prober->agents);
}

PRINTF_LIKE(2) static void warn(const struct prober *prober, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    prober->listener.on_warning(prober->listener.context, text);
}

static void follow_exec(void *probes, pid_t pid, void (*release)(void *context), void *context)
{
    probes_follow_exec(probes, pid, release, context);
}

struct error *prober_start(struct prober *prober, struct launcher *launcher, char *const *command, int *exit_status)
{
    enum preload_obstacle obstacle;
    char *const *environment = agents_environment(prober->agents, command[0], &obstacle);
    if (preload_allows_injection(obstacle))
        launcher->escort = (struct escort){follow_exec, prober->probes};
    else if (obstacle == PRELOAD_PRIVILEGED || obstacle == PRELOAD_OTHER_MACHINE)
        warn(prober, "%s has no probes: it is %s", path_base_name(command[0]),
             obstacle == PRELOAD_PRIVILEGED ? "set-user-ID or unreadable" : "a 32-bit program");
    return launcher_start(launcher, command, environment, exit_status);
}

struct error *prober_attach(struct prober *prober, const pid_list *pids)
{
    vec_for(pid, pids) {
        struct error *err = probes_attach(prober->probes, *pid);
        if (err) {
            probes_detach(prober->probes);
            return err;
        }
    }
    return NULL;
}

void prober_check_patterns(struct prober *prober)
{
    vec_for(wanted, &probes_catalog(prober->probes)->wanted) {
        if (!wanted->has_matched && !wanted->was_doubted)
            prober->tell(
                error_create("'%s' matches no function yet; a child or a library that is loaded later may have one",
                             wanted->request.pattern));
        wanted->was_doubted = true;
    }
}

/* The link of a process that has ended would be kept for good. */
static void drop_idle_links(struct agents *agents)
{
    for (size_t i = agents->links.count; i-- > 0;)
        if (!process_is_running(agents->links.items[i]->pid))
            agents_drop(agents, agents->links.items[i]->pid);
}

void prober_drain(struct prober *prober)
{
    enum { SPARE_LINKS = 32 };
    struct agents *agents = prober->agents;
    if (agents == &prober->own_agents) {
        agents_drain(agents);
        if (agents->links.count > 2 * prober->live_links + SPARE_LINKS) {
            drop_idle_links(agents);
            prober->live_links = agents->links.count;
        }
    }
    probes_drain(prober->probes);
    if (probes_status(prober->probes).programs)
        prober_check_patterns(prober);
}

void prober_finish(struct prober *prober)
{
    probes_detach(prober->probes);
    struct probes_status status = probes_status(prober->probes);
    if (status.lost)
        warn(prober,
             "%llu calls and returns were missed, by threads in a sandbox or beyond the limit (%d at a time, and fewer "
             "under "
             "ulimit -v or -f)",
             (unsigned long long)status.lost, MAX_SEATS);
    if (agent_hub_was_unresponsive(prober->agents->hub))
        warn(prober, "sonde was held up for seconds, so what started or was loaded meanwhile may have had no probes");
    const struct catalog *catalog = probes_catalog(prober->probes);
    vec_for(wanted, &catalog->wanted) {
        SCOPED_FREE char *text = wanted->has_matched ? NULL : unmatched_explain(catalog, wanted->request.pattern);
        if (text)
            warn(prober, "%s", text);
    }
}
