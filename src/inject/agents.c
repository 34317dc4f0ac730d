#include "inject/agents.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "inject/agent_image.h"
#include "inject/agent_merge.h"
#include "os/file.h"

#define LIBRARY_FROM_PROGRAM "/../lib/sonde/libsonde-agent.so"

static struct error *find_library(struct agents *agents)
{
    SCOPED_FREE char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return error_advise(error_from_errno(errno, "cannot find the agent: /proc/self/exe"), "Mount /proc.");
    SCOPED_FREE char *path =
        xformat("%.*s" LIBRARY_FROM_PROGRAM, (int)(path_base_name(program) - program - 1), program);
    agents->library_path = realpath(path, NULL);
    if (!agents->library_path || (agents->library_fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        return error_advise(error_from_errno(errno, "cannot open the agent %s", path),
                            "Keep sonde's bin and lib folders side by side.");
    /* The loader gives these characters a meaning, and has no way to quote them. */
    agents->preload_path = strpbrk(agents->library_path, " :$")
                               ? xformat("/proc/%d/fd/%d", getpid(), agents->library_fd)
                               : xstrdup(agents->library_path);
    return NULL;
}

/* The kernel uses the counter only if it runs evenly, and alike on all CPUs. */
static bool kernel_trusts_ticks(void)
{
    SCOPED(buffer_deinit) struct buffer name = {0};
    return file_read(&name, "/sys/devices/system/clocksource/clocksource0/current_clocksource") &&
           strcmp(buffer_text(&name), ARCH_TICKS_SOURCE "\n") == 0;
}

struct error *agents_init(struct agents *agents, struct agent_listener listener, uint64_t timer_period)
{
    *agents = (struct agents){listener, {timer_period, kernel_trusts_ticks()}, .library_fd = -1};
    agents->first_reading = agent_read_stamp(&agents->settings);
    TRY(find_library(agents));
    TRY(agent_hub_create(&agents->hub));
    agents->preload = (struct preload){agents->preload_path, agent_hub_path(agents->hub)};
    return NULL;
}

void agents_deinit(struct agents *agents)
{
    vec_for(link, &agents->links)
        agent_link_destroy(*link);
    if (agents->hub)
        agent_hub_destroy(agents->hub);
    agent_image_destroy(agents->image);
    vec_deinit(&agents->links);
    vec_deinit(&agents->sources);
    id_map_deinit(&agents->link_by_pid);
    fd_close(&agents->library_fd);
    free(agents->library_path);
    free(agents->preload_path);
    free(agents->environment);
}

/* Searches as execvp does. */
static enum preload_obstacle check_command(const struct agents *agents, const char *command)
{
    const char *search = getenv("PATH");
    SCOPED_FREE char *folders = xstrdup(strchr(command, '/') ? "" : search ? search : "/bin:/usr/bin");
    bool exists = false;
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        SCOPED_FREE char *path = xformat("%s%s%s", folder, *folder ? "/" : "", command);
        if (access(path, X_OK) != 0)
            continue;
        enum preload_obstacle obstacle = preload_check(&agents->preload, path);
        if (obstacle != PRELOAD_NOT_A_PROGRAM)
            return obstacle;
        exists = true;
    }
    /* What the kernel cannot run is taken for a shell script. */
    return exists ? preload_check(&agents->preload, "/bin/sh") : PRELOAD_NOT_A_PROGRAM;
}

char *const *agents_environment(struct agents *agents, const char *command, enum preload_obstacle *obstacle)
{
    *obstacle = check_command(agents, command);
    if (*obstacle != PRELOAD_POSSIBLE)
        return environ;
    free(agents->environment);
    agents->environment = xmalloc(preload_size(&agents->preload, environ));
    return preload_extend(&agents->preload, environ, agents->environment);
}

struct error *agents_open_image(struct agents *agents)
{
    return agents->image ? NULL : agent_image_open(agents->library_fd, agents->library_path, &agents->image);
}

struct agent_link *agents_find(const struct agents *agents, pid_t pid)
{
    uint32_t index = id_map_get(&agents->link_by_pid, (uint64_t)pid);
    return index == ID_NONE ? NULL : agents->links.items[index];
}

void agents_add(struct agents *agents, struct agent_link *link)
{
    agents_drop(agents, link->pid);
    link->shared->is_paused = agents->is_paused;
    id_map_set(&agents->link_by_pid, (uint64_t)link->pid, (uint32_t)agents->links.count);
    vec_push(&agents->links, link);
}

void agents_drop(struct agents *agents, pid_t pid)
{
    uint32_t index = id_map_get(&agents->link_by_pid, (uint64_t)pid);
    if (index == ID_NONE)
        return;
    struct agent_link *link = agents->links.items[index];
    id_map_set(&agents->link_by_pid, (uint64_t)(*vec_last(&agents->links))->pid, index);
    id_map_remove(&agents->link_by_pid, (uint64_t)pid);
    vec_swap_remove(&agents->links, index);
    agent_link_destroy(link);
}

static void take_call(struct agents *agents, const struct wire_call *call)
{
    int problem = 0;
    if (call->kind == CALL_STARTED || call->kind == CALL_FORKED) {
        struct agent_link *link = agent_link_open(call->pid, call->pid, call->argument, agents->settings, NULL);
        if (link)
            agents_add(agents, link);
        else
            problem = errno ? errno : EBADF;
    }
    if (agents->listener.on_call)
        agents->listener.on_call(agents->listener.context, call, problem);
}

void agents_drain(struct agents *agents)
{
    struct hub_call calls[WIRE_BOXES];
    size_t count = agent_hub_collect(agents->hub, calls);
    agent_merge(agents);
    for (size_t i = 0; i < count; i++) {
        if (calls[i].call.pid > 0 && agents->probes.on_call) {
            agents->probes.on_call(agents->probes.context, &calls[i]);
            if (calls[i].call.kind >= CALL_OBJECTS)
                continue;
        }
        if (calls[i].call.pid > 0 && calls[i].call.kind < CALL_OBJECTS)
            take_call(agents, &calls[i].call);
        agent_hub_answer(agents->hub, &calls[i]);
    }
}

void agents_serve_probes(struct agents *agents, pid_t except)
{
    struct hub_call calls[WIRE_BOXES];
    size_t count = agents->probes.on_call ? agent_hub_collect(agents->hub, calls) : 0;
    for (size_t i = 0; i < count; i++)
        if (calls[i].call.pid > 0 && calls[i].call.pid != except && calls[i].call.kind >= CALL_OBJECTS)
            agents->probes.on_call(agents->probes.context, &calls[i]);
}

void agents_set_paused(struct agents *agents, bool paused)
{
    agents->is_paused = paused;
    vec_for(link, &agents->links)
        (*link)->shared->is_paused = paused;
}
