#include "record/outcome.h"

#include "os/file.h"
#include "os/process.h"

/* The kernel reported no exec of the command: it took the events away first. */
static void note_unseen_command(struct recording *recording)
{
    struct tasks *tasks = &recording->tasks;
    const char *name = path_base_name(tasks->command[0]);
    struct thread *thread = tasks_find_thread(tasks, tasks->command_pid, tasks->command_pid);
    if (!thread)
        return;
    tasks_exec(tasks, thread, name, 0);
    tasks_note_escape(tasks, thread->process, name);
}

void outcome_write(struct recording *recording, uint64_t wall_time, uint64_t now)
{
    tasks_read_arguments(&recording->tasks, TIME_NEVER, now);
    if (recording->tasks.command)
        note_unseen_command(recording);
    vec_for(thread, &recording->tasks.threads)
        ledger_close_thread(&recording->ledger, *thread, now);
    writer_add_fact(recording->writer, (struct fact_row){FACT_WALL_TIME, 0, now, wall_time});
    if (recording->builder.recalled * 200 > recording->samples)
        notices_warn(&recording->ingest.notices,
                     "%llu very deep stacks had changed before they could be read whole, and take their outer frames "
                     "from the stack before",
                     (unsigned long long)recording->builder.recalled);
}

void outcome_write_command(struct recording *recording, const struct launcher *launcher, uint32_t process, uint64_t end,
                           bool saw_all)
{
    struct writer *writer = recording->writer;
    writer_add_fact(writer, (struct fact_row){FACT_PROCESS_STATUS, process, end, (uint64_t)launcher->status});
    if (!saw_all)
        return;
    ledger_reconcile(&recording->ledger, launcher->own_cpu_time, launcher->user_time + launcher->system_time, end);
    writer_add_fact(writer, (struct fact_row){FACT_USER_TIME, 0, end, launcher->user_time});
    writer_add_fact(writer, (struct fact_row){FACT_SYSTEM_TIME, 0, end, launcher->system_time});
}

void outcome_name_survivors(struct recording *recording, const char *hint)
{
    enum { MAX_NAMED = 8 };
    SCOPED(buffer_deinit) struct buffer names = {0};
    size_t count = 0;
    vec_for(entry, &recording->tasks.processes) {
        const struct process *process = *entry;
        if (process_is_running(process->pid) && count++ < MAX_NAMED)
            buffer_format(&names, "%s%s (%d)", count > 1 ? ", " : "", process->threads.items[0]->name, process->pid);
    }
    if (count > MAX_NAMED)
        buffer_format(&names, " and %zu more", count - MAX_NAMED);
    if (count)
        notices_warn(&recording->ingest.notices, "still running when the recording ended%s: %s", hint,
                     buffer_text(&names));
}
