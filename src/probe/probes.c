#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <sys/auxv.h>

#include "inject/agent_merge.h"
#include "os/process.h"
#include "os/time.h"
#include "probe/process.h"

#define ROLL_CALL_INTERVAL (20 * MILLISECOND)
#define MAX_LAYOUT_MEMORY (16 * MIB)

void probes_warn(struct probes *probes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    probes->listener.catalog.on_warning(probes->listener.catalog.context, text);
}

static void serve_hub(void *agents)
{
    agents_drain(agents);
}

struct probes *probes_create(struct agents *agents, struct probes_listener listener, struct probes_options options)
{
    struct probes *probes = xcalloc(1, sizeof *probes);
    probes->agents = agents;
    probes->listener = listener;
    probes->hub_service = (struct pastime){serve_hub, agents};
    probes->catalog.listener = listener.catalog;
    probes->catalog.allows_traps = options.allows_traps;
    probes->catalog.settings = (struct desk_settings){options.mode, agents->settings.uses_ticks,
                                                      (getauxval(AT_HWCAP2) & ARCH_HWCAP2_THREAD_BASE) != 0};
    agent_tables_init(&probes->agent_tables, agents->library_fd, agents->library_path);
    agents->probes = (struct probe_listener){probes, probes_answer};
    agent_hub_want_probes(agents->hub, true);
    return probes;
}

static void destroy_process(struct probes *probes, struct probed_process *process)
{
    probes->status.lost += process->desk ? process->desk->shared->lost : 0;
    desk_destroy(process->desk);
    layout_release(process->layout);
    veil_deinit(&process->veil);
    free(process);
}

void probes_destroy(struct probes *probes)
{
    agent_hub_want_probes(probes->agents->hub, false);
    probes->agents->probes = (struct probe_listener){0};
    vec_for(process, &probes->processes)
        destroy_process(probes, *process);
    vec_for(layout, &probes->layouts)
        layout_release(*layout);
    vec_deinit(&probes->processes);
    vec_deinit(&probes->layouts);
    id_map_deinit(&probes->process_by_pid);
    catalog_deinit(&probes->catalog);
    agent_tables_deinit(&probes->agent_tables);
    free(probes);
}

struct catalog *probes_catalog(struct probes *probes)
{
    return &probes->catalog;
}

struct probes_status probes_status(const struct probes *probes)
{
    return probes->status;
}

void probes_end_process(struct probes *probes, struct probed_process *process)
{
    if (process->has_ended)
        return;
    id_map_remove(&probes->process_by_pid, (uint64_t)process->pid);
    process->has_ended = true;
    process->end = time_now();
}

void probes_tell_of_desk(struct probes *probes, const struct probed_process *process, enum desk_moment moment)
{
    if (process->desk && probes->listener.on_desk)
        probes->listener.on_desk(probes->listener.catalog.context, process->desk, moment);
}

void probes_note_exec(struct probes *probes, pid_t pid)
{
    uint32_t index = id_map_get(&probes->process_by_pid, (uint64_t)pid);
    if (index != ID_NONE && probes->processes.items[index]->desk)
        probes->processes.items[index]->desk->was_replaced = true;
}

struct probed_process *probes_add_process(struct probes *probes, pid_t pid)
{
    probes_note_exec(probes, pid);
    uint32_t index = id_map_get(&probes->process_by_pid, (uint64_t)pid);
    if (index != ID_NONE)
        probes_end_process(probes, probes->processes.items[index]);
    struct probed_process *process = xcalloc(1, sizeof *process);
    process->pid = pid;
    process->start = time_now();
    id_map_set(&probes->process_by_pid, (uint64_t)pid, (uint32_t)probes->processes.count);
    vec_push(&probes->processes, process);
    return process;
}

void process_set_layout(struct probed_process *process, struct layout *layout)
{
    if (layout)
        layout->users++;
    layout_release(process->layout);
    process->layout = layout;
}

void probes_remember_layout(struct probes *probes, struct layout *layout)
{
    layout->users++;
    vec_push(&probes->layouts, layout);
    probes->layout_memory += layout_memory(layout);
    size_t kept = 0;
    if (probes->layout_memory <= MAX_LAYOUT_MEMORY)
        return;
    /* Those that a process has stay, and of the others the oldest go. */
    for (size_t i = 0; i < probes->layouts.count; i++) {
        struct layout *old = probes->layouts.items[i];
        if (old->users > 1 || old == layout || probes->layout_memory <= MAX_LAYOUT_MEMORY / 2) {
            probes->layouts.items[kept++] = old;
        } else {
            probes->layout_memory -= layout_memory(old);
            layout_release(old);
        }
    }
    probes->layouts.count = kept;
}

static void announce_probe(struct probes *probes, uint32_t id, const char *refusal, const struct region *region,
                           const struct mapping_report *report)
{
    const struct probes_listener *listener = &probes->listener;
    struct probe *probe = &probes->catalog.probes.items[id];
    uint64_t address = probe->address + region->placement.bias;
    if (refusal && !probe->was_refused)
        listener->catalog.on_refusal(listener->catalog.context, probe, refusal, false);
    else if (!refusal && !probe->was_placed && listener->on_probe)
        listener->on_probe(listener->catalog.context, id, probe, report,
                           (struct object_offset){address - report->start + report->offset});
    probe->was_refused |= refusal != NULL;
    probe->was_placed |= !refusal;
}

struct announcer {
    struct probes *probes;
    const struct probed_process *process;
};

static void announce_region(void *context, const struct region *region, const struct mapping_report *report)
{
    const struct announcer *announcer = context;
    struct probes *probes = announcer->probes;
    const struct selection *selection = region->selection;
    for (size_t i = 0; i < selection->sites.count; i++) {
        const struct site *site = &selection->sites.items[i];
        const char *refusal = region->placement.refusals.items[i];
        if (refusal && site->hook != NO_HOOK && !(announcer->process->has_older_stubs && site_serves_unwinders(site)))
            probes_warn(probes, "%s, which probes rely on, cannot be hooked in %s: %s",
                        selection->requests.items[i].function.symbol, report->path, refusal);
        if (site->probe != ID_NONE)
            announce_probe(probes, site->probe, refusal, region, report);
    }
    for (size_t i = 0; i < REPLACED_FUNCTIONS; i++)
        if (selection->replaced_plus_one[i])
            announce_probe(probes, selection->replaced_plus_one[i] - 1, NULL, region, report);
}

bool probes_revise(struct probes *probes, struct probed_process *process, bool is_live, struct revision *revision)
{
    return revision_init(revision, &(struct revision_request){&probes->catalog, process->pid, &process->state,
                                                              process->layout, ++probes->last_layout_id, is_live,
                                                              &(struct announcer){probes, process}, announce_region});
}

static void warn_of_failure(struct probes *probes, const struct probed_process *process, long result, const char *what)
{
    if (result == 0 || result == -ESRCH || result == -ESTALE)
        return;
    SCOPED(error_release) struct error *err = errand_explain(process->pid, result);
    probes_warn(probes, "the probes of process %d could not be %s: %s", process->pid, what, error_message(err));
}

static void update(struct probes *probes, struct probed_process *process)
{
    SCOPED(error_release) struct error *err = agents_open_image(probes->agents);
    if (!err && !process->has_ended && process->layout)
        warn_of_failure(probes, process, live_update(probes, process), "changed");
}

void probes_update(struct probes *probes)
{
    for (size_t i = 0; i < probes->processes.count; i++)
        update(probes, probes->processes.items[i]);
}

struct error *probes_attach(struct probes *probes, pid_t pid)
{
    struct error *err = agents_open_image(probes->agents);
    if (!err && !(err = errand_check(pid))) {
        struct probed_process *process = probes_add_process(probes, pid);
        process->was_running = true;
        probes->status.programs++;
        long result = live_enter(probes, process);
        err = result == 0 ? NULL : errand_explain(pid, result);
        /* They are another recorder's. */
        if (result == -EALREADY)
            process->state.address = 0;
    }
    return err ? error_wrap(err, "cannot put probes into process %d", pid) : NULL;
}

void probes_follow_exec(struct probes *probes, pid_t pid, void (*release)(void *context), void *context)
{
    live_follow_exec(probes, pid, pid, true, release, context);
}

static void read_desk(struct probes *probes, struct desk *desk)
{
    desk_update(desk);
    vec_for(seat, &desk->seats) {
        if (!seat->inner_tid)
            continue;
        probes->listener.on_seat(probes->listener.catalog.context, seat);
        if (seat->has_ended)
            seat_free(seat, probes->catalog.probes.count);
    }
}

void probes_read_seats(struct probes *probes)
{
    vec_for(process, &probes->processes) {
        probes_tell_of_desk(probes, *process, DESK_IS_READ);
        if ((*process)->desk)
            read_desk(probes, (*process)->desk);
    }
}

static void read_for_last_time(struct probes *probes, const struct probed_process *process)
{
    if (process->desk) {
        desk_update(process->desk);
        vec_for(seat, &process->desk->seats)
            seat->has_ended = seat->inner_tid != 0;
        probes_tell_of_desk(probes, process, DESK_IS_READ);
        vec_for(seat, &process->desk->seats) {
            seat->has_ended = true;
            seat->program_end = process->end;
            if (seat->inner_tid)
                probes->listener.on_seat(probes->listener.catalog.context, seat);
        }
        probes_tell_of_desk(probes, process, DESK_IS_EMPTY);
    }
    if (process->desk && process->desk->shared->was_hindered)
        probes_warn(probes, "process %d entered a sandbox, which kept probes from some of its later calls",
                    process->pid);
}

/* Processes keep their order, so that the programs of one are read in turn. */
static void bury_ended(struct probes *probes)
{
    vec_for(process, &probes->processes)
        if ((*process)->has_ended)
            read_for_last_time(probes, *process);
    size_t kept = 0;
    for (size_t i = 0; i < probes->processes.count; i++) {
        struct probed_process *process = probes->processes.items[i];
        if (process->has_ended) {
            destroy_process(probes, process);
            continue;
        }
        if (kept != i)
            id_map_set(&probes->process_by_pid, (uint64_t)process->pid, (uint32_t)kept);
        probes->processes.items[kept++] = process;
    }
    probes->processes.count = kept;
}

static void call_roll(struct probes *probes, struct probed_process *process)
{
    if (!process_is_running(process->pid))
        probes_end_process(probes, process);
    if (!process->desk || process->has_ended)
        return;
    desk_call_roll(process->desk);
    if (atomic_exchange(&process->desk->shared->has_new_objects, false))
        update(probes, process);
}

/* What is found to have ended is read once more in the next drain, by when the listener's owner has heard of it too. */
void probes_drain(struct probes *probes)
{
    bury_ended(probes);
    probes_read_seats(probes);
    uint64_t now = time_now();
    if (now < probes->next_roll_call) {
        vec_for(process, &probes->processes)
            if ((*process)->desk && (*process)->desk->shared->wants_roll_call)
                desk_call_roll((*process)->desk);
        return;
    }
    for (size_t i = 0; i < probes->processes.count; i++)
        call_roll(probes, probes->processes.items[i]);
    probes->next_roll_call = now + MAX(ROLL_CALL_INTERVAL, 50 * (time_now() - now));
}

/* Children of fork that have not met a probe have not called, but have the probes all the same. */
static void add_silent_children(struct probes *probes)
{
    SCOPED_VEC pid_list all = {0};
    process_list_all(&all);
    for (size_t before = 0; before != probes->processes.count;) {
        before = probes->processes.count;
        vec_for(pid, &all) {
            struct process_status status;
            if (id_map_get(&probes->process_by_pid, (uint64_t)*pid) != ID_NONE ||
                !process_read_status(*pid, 0, &status))
                continue;
            uint32_t index = id_map_get(&probes->process_by_pid, (uint64_t)status.parent);
            const struct probed_process *parent = index == ID_NONE ? NULL : probes->processes.items[index];
            struct agent_probes state = {0};
            if (parent && process_read_memory(*pid, parent->state.address, &state, sizeof state) == sizeof state &&
                state.address == parent->state.address && state.layout)
                probes_add_process(probes, *pid)->state = state;
        }
    }
}

static void remove_from(struct probes *probes, size_t first)
{
    for (size_t i = first; i < probes->processes.count; i++) {
        struct probed_process *process = probes->processes.items[i];
        if (process->has_ended || !process->state.address || !process_is_running(process->pid))
            continue;
        SCOPED(error_release) struct error *err = agents_open_image(probes->agents);
        long result = err ? -ENOENT : removal_run(probes, process, false);
        /* A program that was started under sonde may well be out of ptrace's reach. Its probes fall silent. */
        if (!process->state.is_preloaded)
            warn_of_failure(probes, process, result, "taken out");
    }
}

void probes_detach(struct probes *probes)
{
    agent_hub_want_probes(probes->agents->hub, false);
    probes->is_detaching = true;
    agents_drain(probes->agents);
    bool has_survivors = false;
    vec_for(process, &probes->processes)
        has_survivors |= !(*process)->has_ended && process_is_running((*process)->pid);
    remove_from(probes, 0);
    size_t known = probes->processes.count;
    if (has_survivors)
        add_silent_children(probes);
    remove_from(probes, known);
    vec_for(process, &probes->processes)
        probes_end_process(probes, *process);
    bury_ended(probes);
}

/* The last program that had begun in the process by then, or else its first. */
static struct probed_process *find_program(const struct probes *probes, pid_t pid, uint64_t time)
{
    uint32_t index = id_map_get(&probes->process_by_pid, (uint64_t)pid);
    if (index != ID_NONE && probes->processes.items[index]->start <= time)
        return probes->processes.items[index];
    struct probed_process *found = NULL;
    vec_for(process, &probes->processes)
        if ((*process)->pid == pid && (!found || (*process)->start <= time))
            found = *process;
    return found;
}

bool probes_have_entered(const struct probes *probes, pid_t pid, uint64_t since)
{
    const struct probed_process *process = find_program(probes, pid, TIME_NEVER);
    return process && process->start >= since;
}

struct veil *probes_veil(struct probes *probes, pid_t pid, uint64_t time)
{
    struct probed_process *process = find_program(probes, pid, time);
    if (!process)
        return NULL;
    process->veil.desk = process->desk ? process->desk->shared : NULL;
    process->veil.tables = &probes->agent_tables;
    process->veil.layout = process->layout;
    process->veil.agent = (struct address_range){process->state.code_start, process->state.code_end};
    process->veil.pool = process->desk ? process->desk->shared->pool : process->state.pool;
    return &process->veil;
}

double probes_measure_cost(struct probes *probes, enum probe_kind kind)
{
    static const enum probe_routine ROUTINES[] = {ROUTINE_COUNT, ROUTINE_TRACE, ROUTINE_TIME};
    struct link_map *library = dlopen(probes->agents->library_path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return 0;
    long (*enter)(enum agent_request, const struct cost_request *) =
        (__typeof__(enter))(library->l_addr + ((const Elf64_Ehdr *)library->l_addr)->e_entry);
    bool counts_in_line = kind == PROBE_COUNT && probes->catalog.probes.count <= MAX_COUNTERS_IN_LINE;
    long stamps =
        enter(AGENT_MEASURE_PROBE, &(struct cost_request){ROUTINES[kind], counts_in_line, &probes->catalog.settings});
    dlclose(library);
    return (double)MAX(stamps, 0) / COST_CALLS *
           agent_time_per_stamp(probes->agents, agent_read_stamp(&probes->agents->settings));
}
