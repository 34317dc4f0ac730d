/* Answers what agents ask about probes. The caller waits meanwhile. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "inject/agent_memory.h"
#include "os/file.h"
#include "os/process.h"
#include "probe/process.h"

/* As often as the agent asks again. */
enum { MAX_FAILURES = 3 };

struct unanswered_call {
    struct agent_hub *hub;
    const struct hub_call *call;
    bool is_answered;
};

static const char *describe_failure(int code)
{
    return code == EFBIG ? "the limit on file size (ulimit -f) is too small" : strerror(code);
}

static struct layout *find_layout(const struct probes *probes, uint64_t id)
{
    for (size_t i = probes->layouts.count; i-- > 0;)
        if (probes->layouts.items[i]->id == id)
            return probes->layouts.items[i];
    return NULL;
}

/* A program that has just started has no layout, and a child of fork has one that it inherited. */
static struct probed_process *greet(struct probes *probes, const struct wire_call *call, int memfd)
{
    struct agent_probes state;
    if (fd_read_at(memfd, &state, sizeof state, 0) != sizeof state)
        return NULL;
    uint32_t index = id_map_get(&probes->process_by_pid, (uint64_t)call->pid);
    struct probed_process *process = index == ID_NONE ? NULL : probes->processes.items[index];
    if (!process || (!state.layout && !state.failure && call->kind == CALL_OBJECTS) ||
        (call->kind == CALL_DESK && process->desk)) {
        process = probes_add_process(probes, call->pid);
        probes->status.programs += !state.layout;
        process->is_forked = state.layout;
    }
    /* It may have been changed through ptrace since it wrote this. */
    state.layout = MAX(state.layout, process->live_layout);
    process->state = state;
    /* The desk is opened among the orders, before they have named the new layout. */
    bool is_obeying = call->kind == CALL_DESK && process->layout;
    if (!is_obeying && (!process->layout || process->layout->id != state.layout))
        process_set_layout(process, find_layout(probes, state.layout));
    return process;
}

static void send_orders(struct probes *probes, struct probed_process *process, int memfd)
{
    process->failures = process->state.failure ? process->failures + 1 : 0;
    if (process->failures >= MAX_FAILURES) {
        probes_warn(probes, "some probes could not be put into process %d: %s", process->pid,
                    strerror((int)process->state.failure));
        return;
    }
    SCOPED(revision_deinit) struct revision revision;
    if (!probes_revise(probes, process, false, &revision) || revision.is_void)
        return;
    vec_for(change, &revision.applied)
        order_append(&revision.orders, (struct order){ORDER_WRITE, (uint32_t)change->new.size, change->address},
                     change->new.data);
    order_append(&revision.orders, (struct order){ORDER_END}, NULL);

    uint64_t magic = WIRE_MAGIC;
    if (lseek(memfd, sizeof magic, SEEK_SET) < 0 || !fd_write_all(memfd, buffer_bytes(&revision.orders)) ||
        pwrite(memfd, &magic, sizeof magic, 0) != sizeof magic) {
        probes_warn(probes, "some probes could not be sent to process %d: %s", process->pid, describe_failure(errno));
        return;
    }
    process->fetches_due = process->state.fetches + 1;
    probes_remember_layout(probes, revision.layout);
    process_set_layout(process, revision.layout);
}

/* A first thread that has ended shows no descriptors. */
static int open_memfd(const struct wire_call *call)
{
    int memfd = agent_memory_open(call->pid, call->argument);
    SCOPED_VEC pid_list threads = {0};
    if (memfd < 0)
        process_list_threads(call->pid, &threads);
    for (size_t i = 0; memfd < 0 && i < threads.count; i++)
        memfd = agent_memory_open(threads.items[i], call->argument);
    return memfd;
}

static void take_memfd(struct probes *probes, const struct wire_call *call)
{
    SCOPED_FD int memfd = open_memfd(call);
    struct probed_process *process = memfd < 0 ? NULL : greet(probes, call, memfd);
    if (process && call->kind == CALL_OBJECTS) {
        probes_tell_of_desk(probes, process, DESK_OBJECTS_CHANGE);
        if (!probes->is_detaching)
            send_orders(probes, process, memfd);
        return;
    }
    if (process && ftruncate(memfd, 0) == 0)
        process->desk = desk_open(call->pid, memfd, &probes->catalog.settings, probes->agents->hub);
    if (process && process->desk) {
        process->desk->is_forked = process->is_forked;
        probes_tell_of_desk(probes, process, DESK_OBJECTS_CHANGE);
    }
    if (!process || !process->desk)
        probes_warn(probes, "calls in process %d are missed: cannot share memory with it: %s", call->pid,
                    describe_failure(errno));
}

static void grow_memfd(const struct wire_call *call)
{
    SCOPED_FD int memfd = agent_memory_open(call->pid, call->argument);
    if (memfd >= 0)
        fallocate(memfd, 0, 0, sizeof(struct agent_probes));
}

static void answer(void *context)
{
    struct unanswered_call *pending = context;
    if (!pending->is_answered)
        agent_hub_answer(pending->hub, pending->call);
    pending->is_answered = true;
}

static void note_leaving(struct probes *probes, const struct wire_call *call)
{
    probes_note_exec(probes, call->pid);
    if (call->argument == PRELOAD_PRIVILEGED || call->argument == PRELOAD_OTHER_MACHINE)
        probes_warn(probes, "%s has no probes: it is %s", call->name,
                    call->argument == PRELOAD_PRIVILEGED ? "set-user-ID or unreadable" : "a 32-bit program");
}

static bool must_wait(const struct probes *probes, const struct wire_call *call)
{
    uint32_t index = id_map_get(&probes->process_by_pid, (uint64_t)call->pid);
    return call->kind == CALL_OBJECTS && index != ID_NONE && probes->processes.items[index]->is_being_updated;
}

/* A call that is not answered comes again in the next drain. */
void probes_answer(void *probes, const struct hub_call *call)
{
    struct probes *self = probes;
    struct unanswered_call pending = {self->agents->hub, call};
    if (must_wait(self, &call->call))
        return;
    if (call->call.kind == CALL_LEAVING)
        note_leaving(self, &call->call);
    else if (call->call.kind == CALL_EXEC)
        live_follow_exec(self, call->call.pid, call->call.argument, false, answer, &pending);
    else if (call->call.kind == CALL_GROW)
        grow_memfd(&call->call);
    else if (call->call.kind == CALL_OBJECTS || call->call.kind == CALL_DESK)
        take_memfd(self, &call->call);
    if (call->call.kind >= CALL_OBJECTS)
        answer(&pending);
}
