#include "record/attach.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "os/file.h"

static bool holds(const pid_list *pids, pid_t pid)
{
    vec_for(held, pids)
        if (*held == pid)
            return true;
    return false;
}

/* Reading a process's maps takes the same right as sampling it. */
static struct error *check_access(pid_t pid, const char *status)
{
    SCOPED(buffer_deinit) struct buffer maps = {0};
    if (file_read(&maps, "/proc/%d/maps", pid) || (errno != EACCES && errno != EPERM))
        return NULL;
    uint64_t owner = labelled_number(status, "Uid:", 10);
    if (owner != geteuid())
        return error_advise(error_create("it belongs to another user (uid %llu)", (unsigned long long)owner),
                            "Run sonde as that user, or with sudo.");
    return error_advise(error_create("it has changed its privileges, or made itself not dumpable"),
                        "Run sonde with sudo (in a container, with --cap-add SYS_PTRACE).");
}

static struct error *add(struct attachment *attachment, pid_t id)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    if (!file_read(&text, "/proc/%d/status", id))
        return error_advise(error_create("no such process"),
                            "Find its ID with pgrep or ps. Inside a container, IDs differ from the host's.");
    pid_t pid = (pid_t)labelled_number(buffer_text(&text), "Tgid:", 10);
    struct process_status status;
    if (!process_read_status(pid, 0, &status) || !process_is_running(pid))
        return error_create("it has exited");
    if (pid == getpid())
        return error_create("that is sonde itself");
    TRY(check_access(pid, buffer_text(&text)));

    if (attachment->pids.count == 0)
        snprintf(attachment->name, sizeof attachment->name, "%s", status.name);
    if (!holds(&attachment->pids, pid))
        vec_push(&attachment->pids, pid);
    return NULL;
}

static void list_other_children(const struct attachment *attachment, pid_list *children)
{
    SCOPED_VEC pid_list all = {0};
    process_list_all(&all);
    children->count = 0;
    struct process_status status;
    vec_for(pid, &all)
        if (*pid != getpid() && process_read_status(*pid, 0, &status) && holds(&attachment->pids, status.parent) &&
            !holds(&attachment->pids, *pid) && !status.is_exiting)
            vec_push(children, *pid);
}

/* Those that may not be inspected are left out. */
static void find_descendants(struct attachment *attachment, bool are_wanted)
{
    SCOPED_VEC pid_list children = {0};
    for (size_t before = 0; before != attachment->pids.count;) {
        before = attachment->pids.count;
        list_other_children(attachment, &children);
        for (size_t i = 0; are_wanted && i < children.count; i++)
            error_destroy(add(attachment, children.items[i]));
    }
    attachment->other_children = children.count;
}

struct error *attachment_init(struct attachment *attachment, const pid_list *pids, bool with_descendants)
{
    *attachment = (struct attachment){0};
    vec_for(pid, pids) {
        struct error *err = add(attachment, *pid);
        if (err)
            return error_wrap(err, "cannot attach to process %d", *pid);
    }
    find_descendants(attachment, with_descendants);
    return NULL;
}

void attachment_deinit(struct attachment *attachment)
{
    vec_deinit(&attachment->pids);
}

bool attachment_is_alive(const struct attachment *attachment, const struct tasks *tasks)
{
    vec_for(pid, &attachment->pids)
        if (tasks_find_process(tasks, *pid))
            return true;
    return false;
}
