/* Puts probes into a process through ptrace: one that runs already, or has just begun a program that cannot be
 * preloaded into. */
#include <errno.h>
#include <sys/stat.h>

#include "inject/agent_image.h"
#include "inject/agent_memory.h"
#include "os/file.h"
#include "os/process.h"
#include "os/time.h"
#include "probe/process.h"

enum { MAX_ATTEMPTS = 200, MAX_UPDATES = 3 };

struct desk_offer {
    struct probes *probes;
    struct probed_process *process;
    const struct tracee *tracee;
};

void live_wait(struct probes *probes, uint64_t duration)
{
    for (uint64_t end = time_now() + duration; time_now() < end;) {
        agents_drain(probes->agents);
        probes_read_seats(probes);
        nanosleep(&(struct timespec){.tv_nsec = 200 * MICROSECOND}, NULL);
    }
}

long live_persist(struct probes *probes, struct probed_process *process,
                  long (*attempt)(struct probes *probes, struct probed_process *process))
{
    long result = attempt(probes, process);
    for (int i = 1; result == -EAGAIN && i < MAX_ATTEMPTS; i++) {
        live_wait(probes, MILLISECOND);
        result = attempt(probes, process);
    }
    return result;
}

long live_ask(struct probes *probes, const struct probed_process *process, struct tracee *tracee,
              enum agent_request request)
{
    const struct agent_probes *state = &process->state;
    return state->is_preloaded ? tracee_call(tracee, state->entry, 0, request, 0)
                               : agent_image_call(probes->agents->image, tracee, state->code_start, request, 0);
}

/* After an exec, something else lies there. */
long live_read_state(struct probed_process *process, const struct tracee *tracee)
{
    struct agent_probes state;
    if (!tracee_read(tracee, process->state.address, &state, sizeof state) || state.address != process->state.address)
        return -ESTALE;
    process->state = state;
    return 0;
}

bool live_is_obeying(const struct probed_process *process)
{
    return process->state.fetches < process->fetches_due;
}

static long greet(struct probes *probes, struct probed_process *process, struct tracee *tracee)
{
    long image = agent_image_place(probes->agents->image, tracee);
    if (image < 0)
        return image;
    process->state.code_start = (uint64_t)image;
    long address = live_ask(probes, process, tracee, AGENT_GREET_PROBES);
    if (address < 0)
        return address;
    process->state.address = (uint64_t)address;
    return live_read_state(process, tracee);
}

static void take_desk(void *context, long number, long result)
{
    struct desk_offer *offer = context;
    struct probes *probes = offer->probes;
    if (number != SYS_memfd_create || result < 0 || offer->process->desk)
        return;
    SCOPED_FD int memfd = agent_memory_open(offer->tracee->tid, (int)result);
    if (memfd >= 0)
        offer->process->desk = desk_open(offer->process->pid, memfd, &probes->catalog.settings, probes->agents->hub);
}

/* In another PID namespace, the path would lead to a stranger. */
static bool can_reach_hub(const struct probes *probes, pid_t tid)
{
    const char *path = agent_hub_path(probes->agents->hub);
    SCOPED_FREE char *inner_path = xformat("/proc/%d/root%s", tid, path);
    SCOPED_FREE char *folder = xformat("/proc/%d", tid);
    struct stat ours;
    struct stat theirs;
    struct stat owner;
    return stat(path, &ours) == 0 && stat(inner_path, &theirs) == 0 && ours.st_ino == theirs.st_ino &&
           ours.st_dev == theirs.st_dev && stat(folder, &owner) == 0 && owner.st_uid == ours.st_uid &&
           process_inner_tid(tid, tid) == tid;
}

static long open_desk(struct probes *probes, struct probed_process *process, struct tracee *tracee)
{
    char path[sizeof process->state.hub_path] = {0};
    if (can_reach_hub(probes, tracee->tid))
        strncpy(path, agent_hub_path(probes->agents->hub), sizeof path - 1);
    else
        probes_warn(probes,
                    "process %d is another user's or in a container, so its children are not followed, and new "
                    "libraries get their probes a moment late",
                    process->pid);
    tracee_write(tracee, process->state.address + offsetof(struct agent_probes, hub_path), path, sizeof path);

    struct desk_offer offer = {probes, process, tracee};
    tracee->on_syscall = take_desk;
    tracee->context = &offer;
    long result = live_ask(probes, process, tracee, AGENT_OPEN_DESK);
    tracee->on_syscall = NULL;
    if (process->desk)
        process->desk->was_running = process->was_running;
    probes_tell_of_desk(probes, process, DESK_OBJECTS_CHANGE);
    return result;
}

static long obey(struct probes *probes, struct probed_process *process, struct tracee *tracee, struct bytes orders)
{
    struct cursor cursor = cursor_over(orders);
    long result = 0;
    while (result == 0 && orders.data && cursor_left(&cursor) >= sizeof(struct order)) {
        struct order order;
        memcpy(&order, cursor_bytes(&cursor, sizeof order).data, sizeof order);
        struct bytes bytes = cursor_bytes(&cursor, order_has_bytes(order) ? (order.size + 7) & ~7U : 0);
        if (order.kind == ORDER_ADD_MODULE)
            tracee_write(tracee, process->state.address + offsetof(struct agent_probes, module), bytes.data,
                         order.size);
        if (order.kind == ORDER_WRITE) {
            result = tracee_write(tracee, order.address, bytes.data, order.size) ? 0 : -EIO;
        } else if (order.kind != ORDER_NAME_LAYOUT) {
            tracee_write(tracee, process->state.address + offsetof(struct agent_probes, order), &order, sizeof order);
            result = live_ask(probes, process, tracee, AGENT_OBEY);
        }
    }
    return result == -EEXIST ? -EAGAIN : result;
}

static long patch(struct freeze *freeze, const struct revision *revision)
{
    freeze_undo(freeze, &revision->undone);
    vec_for(address, &revision->retired)
        LIVE_SET(&freeze->errand.tracee, *address, struct region_header, is_active, false);
    /* A library may have been unloaded since it was looked at. */
    if (!freeze_can_apply(freeze, &revision->applied))
        return -EILSEQ;
    vec_for(region, &revision->added)
        if (!freeze_apply(freeze, *region))
            return -EIO;
    return 0;
}

/* The other threads are stopped only for the patches. */
static long carry_out(struct probes *probes, struct probed_process *process, struct freeze *freeze,
                      struct revision *revision)
{
    struct tracee *tracee = &freeze->errand.tracee;
    uint64_t layout = process->layout ? process->layout->id : 0;
    long result = live_read_state(process, tracee);
    if (result == 0 && live_is_obeying(process))
        return -EAGAIN;
    if (result == 0 && !process->desk && revision->has_probes)
        result = open_desk(probes, process, tracee);
    if (result == 0)
        result = obey(probes, process, tracee, buffer_bytes(&revision->orders));
    /* The thread is put back first, so that it can be moved like any other. */
    tracee_come_home(tracee);
    if (result != 0 || (result = freeze_widen(freeze)) != 0)
        return result;
    LIVE_SET(tracee, process->state.address, struct agent_probes, layout, revision->layout->id);
    result = patch(freeze, revision);
    if (result == 0) {
        probes_remember_layout(probes, revision->layout);
        process_set_layout(process, revision->layout);
        process->live_layout = revision->layout->id;
    } else if (layout) {
        LIVE_SET(tracee, process->state.address, struct agent_probes, layout, layout);
    }
    live_read_state(process, tracee);
    return result == -EILSEQ ? -EAGAIN : result;
}

/* Returns 1 if nothing had to change. */
static long try_update(struct probes *probes, struct probed_process *process)
{
    SCOPED(revision_deinit) struct revision revision;
    if (!probes_revise(probes, process, true, &revision) || process->has_ended)
        return -ESRCH;
    if (revision.is_void)
        return 1;
    struct freeze freeze = {.pastime = &probes->hub_service};
    uint64_t start = time_now();
    long result = errand_begin_anyhow(&freeze.errand, process->pid, freeze.pastime);
    if (result == 0)
        result = freeze.errand.cannot_call ? -EBUSY : carry_out(probes, process, &freeze, &revision);
    freeze_end(&freeze);
    probes->status.longest_pause = MAX(probes->status.longest_pause, time_now() - start);
    return result;
}

/* A library that was loaded between the look and the stop is found by the next round. */
long live_update(struct probes *probes, struct probed_process *process)
{
    long result = 0;
    process->is_being_updated = true;
    for (int round = 0; result == 0 && round < MAX_UPDATES; round++)
        result = live_persist(probes, process, try_update);
    process->is_being_updated = false;
    return MIN(result, 0);
}

static long try_greeting(struct probes *probes, struct probed_process *process)
{
    struct errand errand;
    long result = errand_begin_anyhow(&errand, process->pid, &probes->hub_service);
    if (result == 0)
        result = errand.cannot_call ? -EBUSY : greet(probes, process, &errand.tracee);
    if (result == 0 && !process->state.layout)
        result = open_desk(probes, process, &errand.tracee);
    errand_end(&errand);
    return result;
}

long live_enter(struct probes *probes, struct probed_process *process)
{
    long result = live_persist(probes, process, try_greeting);
    /* A recorder that was killed has left its probes behind. */
    if (result == 0 && !process->desk && (result = removal_run(probes, process, true)) == 0)
        result = live_persist(probes, process, try_greeting);
    process->has_older_stubs = process->state.layout;
    return result == 0 ? live_update(probes, process) : result;
}

static long enter_new_program(struct probes *probes, struct freeze *freeze)
{
    struct tracee *tracee = &freeze->errand.tracee;
    struct probed_process *process = probes_add_process(probes, tracee->pid);
    probes->status.programs++;
    long result = greet(probes, process, tracee);
    if (result == 0)
        result = open_desk(probes, process, tracee);
    if (result != 0)
        return result;
    SCOPED(revision_deinit) struct revision revision;
    return probes_revise(probes, process, true, &revision) ? carry_out(probes, process, freeze, &revision) : -ESRCH;
}

long live_follow_exec(struct probes *probes, pid_t pid, pid_t tid, bool may_try_again, void (*release)(void *context),
                      void *context)
{
    struct freeze freeze = {.errand = {.tracee.memory = -1, .lock = -1}};
    struct tracee *tracee = &freeze.errand.tracee;
    SCOPED(error_release) struct error *err = agents_open_image(probes->agents);
    long result = err ? -ENOENT : errand_check_filter(tid);
    if (result == 0 && (result = tracee_interrupt(tracee, pid, tid)) == 0)
        tracee_await(tracee, NULL);
    release(context);
    if (result == 0 && (result = tracee_pass_exec(tracee, may_try_again)) == 0)
        result = enter_new_program(probes, &freeze);
    freeze_end(&freeze);
    if (result != 0 && result != -ESRCH && result != -ECANCELED) {
        SCOPED(error_release) struct error *cause = errand_explain(pid, result);
        probes_warn(probes, "the program that process %d starts has no probes, since it needs ptrace: %s", pid,
                    error_message(err ? err : cause));
    }
    return result;
}
