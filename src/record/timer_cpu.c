/* Charges CPU time by the threads' own clocks. Ticks come only when the kernel's do, so a sample stands for whatever
 * its thread has used since the one before, and never for an assumed period. */
#include "record/timer_state.h"

/* Nothing announces a new library, and its file may soon be deleted. Long lists are read more rarely. */
#define MAPPINGS_LIFETIME (20 * MILLISECOND)
#define LIFETIME_PER_MAPPING (2 * MILLISECOND)

/* A thread that has exited shows no mappings, and the news of its end may be yet to come. */
static pid_t find_live_thread(const struct process *process)
{
    struct process_status status;
    for (size_t i = 0; i + 1 < process->threads.count; i++) {
        pid_t tid = process->threads.items[i]->tid;
        if (process_read_status(process->pid, tid, &status) && !status.is_exiting)
            return tid;
    }
    return (*vec_last(&process->threads))->tid;
}

bool timer_read_mappings(struct timer_engine *self, struct process *process)
{
    if (process->timer->mappings_time == self->now)
        return false;
    process->timer->mappings_time = self->now;
    ingest_scan_mappings(&self->recording->ingest, &process->space, process->id, find_live_thread(process), self->now);
    return true;
}

bool timer_refresh_mappings(struct timer_engine *self, struct process *process)
{
    uint64_t read_at = process->timer->mappings_time;
    uint64_t lifetime =
        MAPPINGS_LIFETIME + LIFETIME_PER_MAPPING * (process->space.mappings.count + process->threads.count / 4);
    return (!read_at || self->now > read_at + lifetime) && timer_read_mappings(self, process);
}

/* Makes the time up to `cpu_time` the thread's debt. Returns false if there is none. */
static bool advance_clock(struct timer_engine *self, struct thread *thread, uint64_t cpu_time, uint64_t time)
{
    struct timer_thread *timer = thread->timer;
    /* A clock cannot run faster than time, whatever the target writes. */
    uint64_t limit = time_between(timer->birth, time) + SECOND;
    uint64_t amount = MIN(time_between(timer->cpu_time, cpu_time), limit);
    timer->cpu_time += amount;
    if (self->is_paused || !amount)
        return false;
    ledger_add_running(&self->recording->ledger, thread, amount);
    return true;
}

static bool is_whole(const struct thread *thread, uint32_t stack)
{
    return thread->history.frames.count && vec_last(&thread->history.frames)->stack == stack;
}

static uint32_t unwind(struct timer_engine *self, struct thread *thread, uint64_t time,
                       const struct registers *registers, struct stack_window copy)
{
    struct process *process = thread->process;
    timer_refresh_mappings(self, process);
    if (!address_space_find(&process->space, (struct run_address){registers->values[ARCH_PC]}))
        timer_read_mappings(self, process);
    uint32_t stack = recording_stack(self->recording, thread, time, registers, copy);
    /* A caller may lie in a library that has just been loaded. */
    size_t known = process->space.mappings.count;
    if (!is_whole(thread, stack) && timer_read_mappings(self, process) && process->space.mappings.count != known)
        stack = recording_stack(self->recording, thread, time, registers, copy);
    return stack;
}

/* The frames of `stack`, which is the thread's last, on top of [estimated]. */
static uint32_t label_as_estimate(struct ingest *ingest, struct thread *thread)
{
    uint32_t stack = ingest_stack(ingest, 0, ingest_marker(ingest, MARKER_ESTIMATED));
    vec_for(frame, &thread->history.frames)
        stack = ingest_stack(ingest, stack, ingest_frame(ingest, &thread->process->space, frame->address));
    return stack;
}

void timer_charge_tick(struct timer_engine *self, struct thread *thread, const struct agent_record *record,
                       uint64_t time)
{
    struct cursor cursor = cursor_over(record->payload);
    uint64_t cpu_time = cursor_u64(&cursor);
    bool follows_syscall = cursor_u64(&cursor);
    struct registers registers = {0};
    for (int i = 0; i < ARCH_REGISTER_COUNT; i++)
        registers_set(&registers, (enum arch_register)i, cursor_u64(&cursor));
    struct stack_window copy = {.start = cursor_u64(&cursor)};
    copy.bytes = cursor_bytes(&cursor, record->value);
    /* This sample cannot stand for those that were dropped. */
    if (thread->timer->has_missed_ticks)
        timer_write_off(self, thread, time_between(self->longest_gap, cpu_time), time);
    thread->timer->has_missed_ticks = false;
    if (cursor.failed || !advance_clock(self, thread, cpu_time, time))
        return;

    struct ingest *ingest = &self->recording->ingest;
    struct timer_thread *timer = thread->timer;
    uint32_t stack = unwind(self, thread, time, &registers, copy);
    uint32_t leaf = follows_syscall ? ingest_marker(ingest, MARKER_KERNEL) : 0;
    if (timer->kin && !timer->sampled_stack && is_whole(thread, stack)) {
        uint32_t estimate = label_as_estimate(ingest, thread);
        id_map_set(&self->estimates, timer->kin, leaf ? ingest_stack(ingest, estimate, leaf) : estimate);
    }
    timer->sampled_stack = leaf ? ingest_stack(ingest, stack, leaf) : stack;
    ledger_charge_sample(&self->recording->ledger, thread, time, 0, timer->sampled_stack);
    thread->account.last_stack = stack;
    timer->silence_checked = timer->cpu_time;
    timer->silent_user_time = 0;
    self->recording->samples++;
}

void timer_write_off(struct timer_engine *self, struct thread *thread, uint64_t cpu_time, uint64_t time)
{
    if (advance_clock(self, thread, cpu_time, time))
        ledger_write_off(&self->recording->ledger, thread, time);
}

/* Ticks fall at random into the lives of short threads, so those that had one speak for those that had none. */
static uint32_t guess_stack(struct timer_engine *self, const struct thread *thread)
{
    struct ingest *ingest = &self->recording->ingest;
    const struct timer_thread *timer = thread->timer;
    bool is_little = thread->account.debt <= self->longest_gap;
    if (timer->sampled_stack && is_little)
        return timer->sampled_stack;
    uint32_t estimate = id_map_get(&self->estimates, timer->kin);
    if (estimate != ID_NONE && is_little) {
        self->estimated_time += thread->account.debt;
        return estimate;
    }
    uint32_t root = timer->routine ? ingest_stack(ingest, 0, timer->routine) : 0;
    return ingest_stack(ingest, root, ingest_marker(ingest, MARKER_UNSAMPLED));
}

void timer_charge_rest(struct timer_engine *self, struct thread *thread, uint64_t cpu_time, uint64_t time)
{
    if (advance_clock(self, thread, cpu_time, time))
        ledger_charge_estimate(&self->recording->ledger, thread, time, guess_stack(self, thread));
}
