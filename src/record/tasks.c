#include "record/tasks.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/file.h"
#include "os/process.h"

/* The kernel reports an exec before it has put the new arguments in place. */
#define ARGUMENTS_PATIENCE (500 * MILLISECOND)

enum { REMEMBERED_THREADS = 8192 };

static void add_fact(struct tasks *tasks, struct fact_row fact)
{
    writer_add_fact(tasks->ingest->writer, fact);
}

struct process *tasks_find_process(const struct tasks *tasks, pid_t pid)
{
    uint32_t index = id_map_get(&tasks->process_by_pid, (uint64_t)pid);
    return index == ID_NONE ? NULL : tasks->processes.items[index];
}

struct thread *tasks_find_thread(struct tasks *tasks, pid_t pid, pid_t tid)
{
    uint32_t index = id_map_get(&tasks->thread_by_tid, (uint64_t)tid);
    if (index != ID_NONE)
        return tasks->threads.items[index];

    /* When a thread other than the first calls exec, the others exit and it takes over the process's ID. */
    struct process *process = pid == tid ? tasks_find_process(tasks, pid) : NULL;
    if (!process || process->threads.count != 1)
        return NULL;
    struct thread *thread = process->threads.items[0];
    id_map_set(&tasks->thread_by_tid, (uint64_t)tid, id_map_get(&tasks->thread_by_tid, (uint64_t)thread->tid));
    id_map_remove(&tasks->thread_by_tid, (uint64_t)thread->tid);
    thread->tid = tid;
    return thread;
}

static const struct ended_thread *find_ended(const struct tasks *tasks, pid_t tid)
{
    for (size_t age = 1; age <= tasks->ended.count; age++) {
        const struct ended_thread *ended = &tasks->ended.items[(tasks->ended_total - age) % REMEMBERED_THREADS];
        if (ended->tid == tid)
            return ended;
    }
    return NULL;
}

static void note_thread_end(struct tasks *tasks, struct ended_thread ended)
{
    add_fact(tasks, (struct fact_row){FACT_THREAD_END, ended.id, ended.time});
    vec_resize(&tasks->ended, MIN(tasks->ended_total + 1, REMEMBERED_THREADS));
    tasks->ended.items[tasks->ended_total++ % REMEMBERED_THREADS] = ended;
}

uint32_t tasks_recall_thread(struct tasks *tasks, pid_t pid, pid_t tid, uint64_t *end)
{
    const struct thread *thread = tasks_find_thread(tasks, pid, tid);
    const struct ended_thread *ended = thread ? NULL : find_ended(tasks, tid);
    if (ended)
        *end = ended->time;
    return thread ? thread->id : ended ? ended->id : 0;
}

static uint32_t find_or_add_process_row(struct tasks *tasks, pid_t pid, uint64_t start, uint64_t end)
{
    const struct process *process = tasks_find_process(tasks, pid);
    const struct ended_thread *first = process ? NULL : find_ended(tasks, pid);
    if (process || first)
        return process ? process->id : first->process;
    uint32_t id = writer_add_process(tasks->ingest->writer, (struct process_row){(uint32_t)pid, 0, start});
    add_fact(tasks, (struct fact_row){FACT_PROCESS_END, id, end});
    return id;
}

uint32_t tasks_add_stranger(struct tasks *tasks, pid_t pid, pid_t tid, uint64_t start, uint64_t end)
{
    uint32_t process = find_or_add_process_row(tasks, pid, start, end);
    uint32_t id = writer_add_thread(tasks->ingest->writer, (struct thread_row){(uint32_t)tid, process, start});
    note_thread_end(tasks, (struct ended_thread){tid, id, process, end});
    return id;
}

void tasks_name_thread(struct tasks *tasks, struct thread *thread, const char *name, uint64_t time)
{
    if (strncmp(thread->name, name, sizeof thread->name - 1) == 0)
        return;
    snprintf(thread->name, sizeof thread->name, "%s", name);
    add_fact(tasks, (struct fact_row){FACT_THREAD_NAME, thread->id, time, .text = text_bytes(name)});
}

struct thread *tasks_add_thread(struct tasks *tasks, struct process *process, pid_t tid, const struct thread *parent,
                                uint64_t time)
{
    struct thread *thread = xcalloc(1, sizeof *thread);
    thread->id = writer_add_thread(tasks->ingest->writer, (struct thread_row){(uint32_t)tid, process->id, time});
    thread->tid = tid;
    thread->process = process;
    id_map_set(&tasks->thread_by_tid, (uint64_t)tid, (uint32_t)tasks->threads.count);
    vec_push(&tasks->threads, thread);
    vec_push(&process->threads, thread);
    if (parent)
        tasks_name_thread(tasks, thread, parent->name, time);
    return thread;
}

/* A pidfd only tells an exit status, so it leaves the last descriptors to binaries and /proc. */
static int open_pidfd_if_spare(pid_t pid)
{
    int fd = process_open(pid);
    if (fd >= getdtablesize() / 2)
        fd_close(&fd);
    return fd;
}

static struct process *add_process(struct tasks *tasks, pid_t pid, const struct process *parent, uint64_t time)
{
    struct process *process = xcalloc(1, sizeof *process);
    process->id =
        writer_add_process(tasks->ingest->writer, (struct process_row){(uint32_t)pid, parent ? parent->id : 0, time});
    process->pid = pid;
    process->pidfd = pid == tasks->command_pid ? -1 : open_pidfd_if_spare(pid);
    id_map_set(&tasks->process_by_pid, (uint64_t)pid, (uint32_t)tasks->processes.count);
    vec_push(&tasks->processes, process);
    return process;
}

struct thread *tasks_add_process(struct tasks *tasks, pid_t pid, const struct thread *parent, uint64_t time)
{
    struct process *process = add_process(tasks, pid, parent ? parent->process : NULL, time);
    process->forked_from = parent ? parent->process->pid : 0;
    if (parent)
        address_space_copy(&process->space, &parent->process->space, &tasks->ingest->objects);
    return tasks_add_thread(tasks, process, pid, parent, time);
}

void tasks_scan_mappings(struct tasks *tasks, struct process *process, uint64_t time)
{
    /* The first thread may have exited, and then tells nothing. */
    ingest_scan_mappings(tasks->ingest, &process->space, process->id, process->threads.items[0]->tid, time);
}

static void write_arguments(struct tasks *tasks, struct process *process)
{
    if (process->arguments.size)
        add_fact(tasks, (struct fact_row){FACT_PROCESS_ARGUMENTS, process->id, process->arguments_time,
                                          .text = buffer_bytes(&process->arguments)});
    buffer_deinit(&process->arguments);
}

static void begin_program(struct tasks *tasks, struct process *process, const char *name, uint64_t time)
{
    /* What was read after this exec may belong to either program. */
    if (process->arguments_time < time)
        write_arguments(tasks, process);
    buffer_deinit(&process->arguments);
    add_fact(tasks, (struct fact_row){FACT_PROCESS_EXEC, process->id, time, .text = text_bytes(name)});

    if (process->pid == tasks->command_pid && tasks->command) {
        buffer_append_words(&process->arguments, TAKE(tasks->command));
        process->arguments_time = time;
        write_arguments(tasks, process);
    } else {
        process->arguments_deadline = time + ARGUMENTS_PATIENCE;
        tasks->has_unread_arguments = true;
    }
}

struct thread *tasks_discover(struct tasks *tasks, pid_t pid, pid_t tid, uint64_t time)
{
    struct process_status status = {0};
    struct process *process = tasks_find_process(tasks, pid);
    if (!process) {
        process_read_status(pid, 0, &status);
        process = add_process(tasks, pid, tasks_find_process(tasks, status.parent), time);
        begin_program(tasks, process, status.name, time);
        if (status.is_kernel_thread)
            process->arguments_deadline = 0;
    }
    struct thread *thread = tasks_add_thread(tasks, process, tid, NULL, time);
    if (process->threads.count == 1)
        tasks_scan_mappings(tasks, process, time);
    if (process_read_status(pid, tid, &status))
        tasks_name_thread(tasks, thread, status.name, time);
    return thread;
}

void tasks_exec(struct tasks *tasks, struct thread *thread, const char *name, uint64_t time)
{
    struct process *process = thread->process;
    if (tasks->on_program_end)
        tasks->on_program_end(tasks->context, process);
    process->forked_from = 0;
    process->exec_time = time;
    snprintf(process->program, sizeof process->program, "%s", name);
    address_space_clear(&process->space, &tasks->ingest->objects);
    thread->account.last_stack = 0;
    begin_program(tasks, process, name, time);
    tasks_name_thread(tasks, thread, name, time);
}

void tasks_read_arguments(struct tasks *tasks, uint64_t handled, uint64_t now)
{
    if (!tasks->has_unread_arguments)
        return;
    tasks->has_unread_arguments = false;
    vec_for(entry, &tasks->processes) {
        struct process *process = *entry;
        if (process->arguments_time <= handled)
            write_arguments(tasks, process);
        if (process->arguments_deadline) {
            bool exists = file_read(&process->arguments, "/proc/%d/cmdline", process->threads.items[0]->tid);
            process->arguments_time = now;
            if (!exists || process->arguments.size || now > process->arguments_deadline)
                process->arguments_deadline = 0;
        }
        tasks->has_unread_arguments |= process->arguments_deadline || process->arguments.size;
    }
}

void tasks_note_escape(struct tasks *tasks, struct process *process, const char *name)
{
    process->has_escaped = tasks->has_escapees = true;
    notices_warn(&tasks->ingest->notices,
                 "%s is a set-user-ID or unreadable program, which the kernel lets no one sample", name);
}

/* The exit record carries no status. /proc has it until the parent reaps the process, and a pidfd from then on. */
static void note_status(struct tasks *tasks, struct process *process, uint64_t time)
{
    int status;
    struct process_status current;
    bool is_known = process_reaped_status(process->pidfd, &status);
    if (!is_known && process_read_status(process->pid, 0, &current)) {
        status = current.exit_status;
        is_known = current.is_exiting && !current.is_hidden;
        if (!current.is_exiting && !process->has_escaped)
            tasks_note_escape(tasks, process, current.name);
    }
    if (process->pid != tasks->command_pid && (is_known || process_reaped_status(process->pidfd, &status)))
        add_fact(tasks, (struct fact_row){FACT_PROCESS_STATUS, process->id, time, (uint64_t)status});
}

static void destroy_process(struct tasks *tasks, struct process *process)
{
    address_space_clear(&process->space, &tasks->ingest->objects);
    fd_close(&process->pidfd);
    buffer_deinit(&process->arguments);
    vec_deinit(&process->threads);
    free(process);
}

static void destroy_thread(struct thread *thread)
{
    stack_history_deinit(&thread->history);
    free(thread);
}

static void end_process(struct tasks *tasks, struct process *process, uint64_t time)
{
    write_arguments(tasks, process);
    add_fact(tasks, (struct fact_row){FACT_PROCESS_END, process->id, time});
    note_status(tasks, process, time);
    if (tasks->on_program_end)
        tasks->on_program_end(tasks->context, process);

    uint32_t index = id_map_get(&tasks->process_by_pid, (uint64_t)process->pid);
    id_map_set(&tasks->process_by_pid, (uint64_t)(*vec_last(&tasks->processes))->pid, index);
    id_map_remove(&tasks->process_by_pid, (uint64_t)process->pid);
    vec_swap_remove(&tasks->processes, index);
    destroy_process(tasks, process);
}

void tasks_end_thread(struct tasks *tasks, struct thread *thread, uint64_t time)
{
    note_thread_end(tasks, (struct ended_thread){thread->tid, thread->id, thread->process->id, time});
    uint32_t index = id_map_get(&tasks->thread_by_tid, (uint64_t)thread->tid);
    id_map_set(&tasks->thread_by_tid, (uint64_t)(*vec_last(&tasks->threads))->tid, index);
    id_map_remove(&tasks->thread_by_tid, (uint64_t)thread->tid);
    vec_swap_remove(&tasks->threads, index);

    struct process *process = thread->process;
    for (size_t i = process->threads.count; i-- > 0;) {
        if (process->threads.items[i] == thread) {
            vec_swap_remove(&process->threads, i);
            break;
        }
    }
    destroy_thread(thread);
    if (process->threads.count == 0)
        end_process(tasks, process, time);
}

void tasks_deinit(struct tasks *tasks)
{
    vec_for(thread, &tasks->threads)
        destroy_thread(*thread);
    vec_for(process, &tasks->processes)
        destroy_process(tasks, *process);
    vec_deinit(&tasks->threads);
    vec_deinit(&tasks->processes);
    vec_deinit(&tasks->ended);
    id_map_deinit(&tasks->process_by_pid);
    id_map_deinit(&tasks->thread_by_tid);
}
