/* Takes all probes out of a process, by the logs that its regions hold.
 *
 * Calls that are in flight return through their stubs, which stay for good. But an exception can pass a stub only while
 * the unwinders' hooks are there. So those go last: when no call is in flight any more, or when the stacks can be rid
 * of their stubs, which is not safe while an unwinder may be reading them. */
#include <errno.h>

#include "os/time.h"
#include "probe/process.h"

enum { MAX_ROUNDS = 12, EXTRA_ROUNDS = 20, MAX_REFUSALS = 200 };

struct removal {
    struct probes *probes;
    struct probed_process *process;
    bool is_clearing_up; /* after another recorder */
    int refusals;
    found_regions regions;
    change_list probe_changes;
    change_list hook_changes;
    uint64_t unwinder_visits; /* at the stop before */
    bool are_hooks_out;
};

static void read_logs(struct removal *self, const struct tracee *tracee)
{
    found_regions_read(&self->regions, tracee->tid, &self->process->state);
    SCOPED_VEC change_list changes = {0};
    vec_for(region, &self->regions)
        if (region->header.is_active)
            found_region_list_changes(region, &changes);
    vec_for(change, &changes) {
        change_list *list = change->lingers ? &self->hook_changes : &self->probe_changes;
        vec_push(list, *change);
    }
}

/* The calls in flight, by the agent's count. */
static int64_t count_open_stubs(const struct desk *desk, bool with_escaped)
{
    int64_t count = 0;
    for (size_t i = 0; desk && i < desk->seats.count; i++) {
        const struct wire_seat *seat = desk->seats.items[i].shared;
        count += MAX(seat->open_stubs - (with_escaped ? 0 : seat->escaped_stubs), 0);
    }
    return count;
}

static bool has_running_call(const struct desk *desk, struct freeze *freeze)
{
    for (size_t i = 0; desk && i < desk->seats.count; i++) {
        const struct seat *seat = &desk->seats.items[i];
        if (seat->shared->open_stubs > seat->shared->escaped_stubs && freeze_was_running(freeze, seat->tid))
            return true;
    }
    return false;
}

static bool has_unwinder(const struct freeze *freeze, const struct agent_probes *state)
{
    vec_for(code, &freeze->survey.code)
        if (strstr(code->report.path, "libgcc_s") || strstr(code->report.path, "libunwind"))
            return true;
    return state->unwinder_visits;
}

static bool can_do_without_hooks(struct removal *self, struct freeze *freeze, bool has_waited)
{
    const struct probed_process *process = self->process;
    const struct agent_probes *state = &process->state;
    bool are_all_counted = process->desk && !process->has_older_stubs && !process->is_forked;
    if (!state->pool.count || (are_all_counted && !count_open_stubs(process->desk, true)))
        return true;
    bool is_quiet = !state->unwinder_visits || (has_waited && state->unwinder_visits == self->unwinder_visits &&
                                                state->stubs_awaiting_cleanup <= 0);
    int64_t open = count_open_stubs(process->desk, false);
    int64_t found = (int64_t)freeze_find_stubs(freeze, &state->pool, is_quiet);
    /* Those that were not found are on the stacks of coroutines. */
    return is_quiet ? found >= open || !has_unwinder(freeze, state) : !found && !open;
}

static void take_hooks_out(struct removal *self, struct freeze *freeze)
{
    const struct tracee *tracee = &freeze->errand.tracee;
    freeze_undo(freeze, &self->hook_changes);
    vec_for(region, &self->regions)
        LIVE_SET(tracee, region->address, struct region_header, is_active, false);
    LIVE_SET(tracee, self->process->state.address, struct agent_probes, layout, 0);
    self->are_hooks_out = true;
}

/* Returns 1 if another round is due. */
static long take_round(struct removal *self, struct freeze *freeze, int round)
{
    struct probed_process *process = self->process;
    struct tracee *tracee = &freeze->errand.tracee;
    long result = live_read_state(process, tracee);
    if (result != 0)
        return result;
    if (round == 0 && live_is_obeying(process) && self->refusals < MAX_REFUSALS)
        return -EAGAIN;
    /* Since the last round, another recorder has taken over from the one that was killed. */
    if (self->is_clearing_up && !freeze->errand.cannot_call &&
        live_ask(self->probes, process, tracee, AGENT_GREET_PROBES) == -EALREADY)
        return -EALREADY;
    tracee_come_home(tracee);
    if (round == 0) {
        read_logs(self, tracee);
        freeze_undo(freeze, &self->probe_changes);
    }
    if (process->desk)
        desk_update(process->desk);
    bool is_outside = !freeze_finds_thread_in(freeze, &process->state);
    /* Once every thread is outside, none can set out for a stub unseen. A few rounds of patience let short calls end.
     */
    bool can_finish = is_outside && can_do_without_hooks(self, freeze, round >= MAX_ROUNDS / 2);
    self->unwinder_visits = process->state.unwinder_visits;
    /* On a crowded machine, a thread may not have had its turn yet. */
    bool deserves_patience = !is_outside || has_running_call(process->desk, freeze);
    if (!can_finish && round + 1 < MAX_ROUNDS + (deserves_patience ? EXTRA_ROUNDS : 0))
        return 1;
    /* A job that is stopped cannot run the agent, which falls silent by itself when the desk goes. */
    if (!freeze->errand.cannot_call && live_ask(self->probes, process, tracee, AGENT_SILENCE_PROBES) == 0 && is_outside)
        live_ask(self->probes, process, tracee, AGENT_RELEASE_PROBES);
    tracee_come_home(tracee);
    if (can_finish)
        take_hooks_out(self, freeze);
    return 0;
}

static long run(struct removal *self)
{
    long result = 1;
    for (int round = 0; result == 1;) {
        struct freeze freeze;
        result = freeze_begin(&freeze, self->process->pid, &self->probes->hub_service);
        if (result == 0)
            result = take_round(self, &freeze, round);
        round += result == 1;
        if (result == -EAGAIN && self->refusals++ < MAX_REFUSALS)
            result = 1;
        freeze_end(&freeze);
        if (result == 1)
            live_wait(self->probes, (round < MAX_ROUNDS / 2 ? 2 : round < MAX_ROUNDS ? 20 : 50) * MILLISECOND);
    }
    return result;
}

long removal_run(struct probes *probes, struct probed_process *process, bool is_clearing_up)
{
    struct removal self = {probes, process, is_clearing_up};
    long result = run(&self);
    if (result == 0 && !is_clearing_up && !self.are_hooks_out && self.hook_changes.count)
        probes_warn(probes,
                    "process %d keeps harmless hooks on dl_iterate_phdr and _dl_find_object, which exceptions need to "
                    "pass the calls that are still in flight",
                    process->pid);
    found_regions_deinit(&self.regions);
    vec_deinit(&self.probe_changes);
    vec_deinit(&self.hook_changes);
    return result;
}
