/* Deals with threads that run without giving samples: those of static programs and of processes that were running
 * already, and those that were started behind the agent's back. */
#include <errno.h>

#include "inject/agent_inject.h"
#include "record/timer_state.h"

/* A thread that hardly runs is not worth stopping another for. */
#define MIN_RUN_TIME (200 * MICROSECOND)
/* /proc counts user time in steps of 10 ms. */
#define MIN_SILENCE (30 * MILLISECOND)

/* A long system call gives no tick either, but it is charged when it returns. */
static bool is_silenced(struct timer_engine *self, struct thread *thread)
{
    struct timer_thread *timer = thread->timer;
    uint64_t silence = MAX(self->longest_gap, MIN_SILENCE);
    struct process_status status;
    if (self->is_paused || timer->schedule.run_time < timer->silence_checked + silence ||
        !process_read_status(thread->process->pid, thread->tid, &status))
        return false;
    timer->silence_checked = timer->schedule.run_time;
    uint64_t before = timer->silent_user_time;
    timer->silent_user_time = status.user_time + 1;
    return before && status.user_time >= before + silence / 2;
}

static bool needs_agent(struct timer_engine *self, struct thread *thread)
{
    struct timer_thread *timer = thread->timer;
    if (timer->end)
        return false;
    if (timer->has_slot)
        return is_silenced(self, thread);
    const struct timer_process *process = thread->process->timer;
    /* A preloaded agent would have called before a second thread could start. */
    uint64_t patience = process->has_had_threads && !process->has_had_agent ? 0 : process->patience;
    bool is_running = !timer->blockage.stack && !patience;
    return is_running || timer->schedule.run_time > timer->silence_checked + MAX(patience, MIN_RUN_TIME);
}

static void note_refusal(struct timer_engine *self, struct process *process, const struct error *err)
{
    struct notices *notices = &self->recording->ingest.notices;
    const char *name = process->threads.items[0]->name;
    process->timer->is_refused = true;
    self->recording->tasks.has_escapees = true;
    if (process->timer->has_had_agent)
        notices_warn(notices, "the agent cannot follow some threads of %s, so their time is [unsampled]: %s", name,
                     error_message(err));
    else
        notices_warn(notices, "the agent can be neither preloaded nor injected into %s, so its time is [unsampled]: %s",
                     name, error_message(err));
}

static void inject(struct timer_engine *self, struct process *process, const pid_list *tids)
{
    SCOPED(error_release) struct error *err = agent_inject(&self->agents, process->pid, tids->items, tids->count);
    int code = err ? error_code(err) : 0;
    if (code == ESTALE) {
        agents_drop(&self->agents, process->pid);
        timer_begin_program(self, process);
    } else if (err && code != EAGAIN && code != ESRCH) {
        note_refusal(self, process, err);
    } else if (!err && !process->timer->has_had_agent) {
        process->timer->has_had_agent = true;
        process->timer->patience = 0;
        timer_check_program(self, process);
    }
}

void timer_enter(struct timer_engine *self, struct process *process)
{
    /* It is between two programs, or asleep. */
    if (process->timer->leaving_time || !process->timer->program || self->now < process->timer->rests_until)
        return;
    SCOPED_VEC pid_list tids = {0};
    vec_for(thread, &process->threads)
        if (needs_agent(self, *thread))
            vec_push(&tids, (*thread)->tid);
    if (!tids.count || timer_check_program(self, process))
        return;

    vec_for(tid, &tids) {
        struct thread *thread = tasks_find_thread(&self->recording->tasks, process->pid, *tid);
        if (thread->timer->has_slot)
            notices_warn(&self->recording->ingest.notices,
                         "%s has kept the timer's signal from the agent, so some of its time is [unsampled]",
                         thread->name);
        timer_write_off(self, thread, thread->timer->schedule.run_time, self->now);
    }
    if (process->timer->is_retired)
        notices_warn(&self->recording->ingest.notices,
                     "%s sets up a sandbox, which might kill it for the agent's system calls, so its time from then on "
                     "is [unsampled]",
                     process->threads.items[0]->name);
    else if (!process->timer->is_refused)
        inject(self, process, &tids);
}
