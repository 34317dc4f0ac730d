#include "record/resources.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/file.h"
#include "os/process.h"
#include "os/time.h"
#include "record/tasks.h"

/* The ledger tells which threads have run, but not while it is paused or has lost records. So a few of the others are
 * read too, in turn. */
enum { SPARE_THREAD_READS = 16 };

/* The counters that are kept by thread. The first come from its `status`, and the rest from its `io`. */
enum { FIRST_IO_COUNTER = 2 };

static const struct {
    enum resource resource;
    const char *label;
} COUNTERS[THREAD_COUNTER_COUNT] = {
    {RESOURCE_VOLUNTARY_SWITCHES, "voluntary_ctxt_switches:"},
    {RESOURCE_INVOLUNTARY_SWITCHES, "nonvoluntary_ctxt_switches:"},
    {RESOURCE_READ_BYTES, "rchar:"},
    {RESOURCE_WRITTEN_BYTES, "wchar:"},
    {RESOURCE_DISK_READ_BYTES, "read_bytes:"},
    {RESOURCE_DISK_WRITTEN_BYTES, "write_bytes:"},
};

/* The making of one sample. */
struct reading {
    pid_t pid;
    struct process_resources *state;
    struct process_status status;
    struct resource_row row;
    uint32_t known_of_process; /* the counters that were read for the whole process, so that threads add nothing */
    struct buffer text;
};

static void reading_deinit(struct reading *reading)
{
    buffer_deinit(&reading->text);
}

static void set_level(struct reading *reading, enum resource resource, uint64_t level)
{
    if (!level)
        return;
    reading->row.values[resource] = level;
    reading->row.known |= resource_bit(resource);
}

static void set_total(struct reading *reading, enum resource resource, uint64_t total)
{
    uint64_t earlier = reading->state->totals[resource];
    reading->row.values[resource] = MAX(total, earlier) - earlier;
    reading->row.known |= resource_bit(resource);
    reading->known_of_process |= resource_bit(resource);
}

static struct process_resources *state_of(struct tasks *tasks, struct process *process)
{
    return process->pid == tasks->command_pid ? &tasks->command_resources : &process->resources;
}

void resources_count_switch(struct tasks *tasks, struct process *process, bool is_involuntary)
{
    state_of(tasks, process)->switches[is_involuntary]++;
}

static bool read_process(struct reading *reading, enum switch_source switch_source)
{
    for (size_t i = 0; i < FIRST_IO_COUNTER && switch_source != SWITCHES_FROM_PROC; i++) {
        reading->known_of_process |= resource_bit(COUNTERS[i].resource);
        if (switch_source == SWITCHES_FROM_ENGINE)
            set_total(reading, COUNTERS[i].resource, reading->state->switches[i]);
    }
    /* The kernel adds a child's I/O to that of the parent that reaps it. Reading in this order shows if it has. */
    bool has_io = file_read(&reading->text, "/proc/%d/io", reading->pid);
    const struct process_status *status = &reading->status;
    if (!process_read_status(reading->pid, 0, &reading->status))
        return false;
    for (size_t i = FIRST_IO_COUNTER; i < THREAD_COUNTER_COUNT && has_io && !status->has_reaped; i++)
        set_total(reading, COUNTERS[i].resource, labelled_number(buffer_text(&reading->text), COUNTERS[i].label, 10));
    set_total(reading, RESOURCE_USER_TIME, status->user_time);
    set_total(reading, RESOURCE_SYSTEM_TIME, status->system_time);
    set_total(reading, RESOURCE_MINOR_FAULTS, status->minor_faults);
    set_total(reading, RESOURCE_MAJOR_FAULTS, status->major_faults);
    /* A first thread that has exited is counted until the whole process is reaped. */
    set_level(reading, RESOURCE_THREADS, status->threads - (status->state == 'Z' && status->threads));
    return true;
}

static void add_counters(struct reading *reading, struct thread_resources *thread, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        enum resource resource = COUNTERS[i].resource;
        uint64_t count = labelled_number(buffer_text(&reading->text), COUNTERS[i].label, 10);
        count = MAX(count, thread->counters[i]);
        if (!(reading->known_of_process & resource_bit(resource))) {
            reading->row.values[resource] += count - thread->counters[i];
            reading->row.known |= resource_bit(resource);
        }
        thread->counters[i] = count;
    }
}

static bool lacks(const struct reading *reading, enum resource resource)
{
    return !(reading->known_of_process & resource_bit(resource));
}

static void read_thread(struct reading *reading, pid_t tid, struct thread_resources *thread)
{
    thread->was_read = true;
    if (tid == reading->pid)
        thread = &reading->state->leader;
    if ((lacks(reading, RESOURCE_VOLUNTARY_SWITCHES) || !reading->row.values[RESOURCE_RSS]) &&
        file_read(&reading->text, "/proc/%d/task/%d/status", reading->pid, tid)) {
        /* From here, since the process shows no memory once its first thread has exited. */
        set_level(reading, RESOURCE_RSS, labelled_number(buffer_text(&reading->text), "VmRSS:", 10) * KIB);
        set_level(reading, RESOURCE_PEAK_RSS, labelled_number(buffer_text(&reading->text), "VmHWM:", 10) * KIB);
        add_counters(reading, thread, 0, FIRST_IO_COUNTER);
    }
    if (lacks(reading, RESOURCE_READ_BYTES) && file_read(&reading->text, "/proc/%d/task/%d/io", reading->pid, tid))
        add_counters(reading, thread, FIRST_IO_COUNTER, THREAD_COUNTER_COUNT);
}

static void read_threads(struct reading *reading, const struct process *process)
{
    struct process_resources *state = reading->state;
    size_t count = process->threads.count;
    for (size_t i = 0; i < count; i++) {
        struct thread *thread = process->threads.items[(state->next_thread + i) % count];
        if (i < SPARE_THREAD_READS || !thread->resources.was_read ||
            thread->resources.run_time != thread->account.total)
            read_thread(reading, thread->tid, &thread->resources);
        thread->resources.run_time = thread->account.total;
    }
    state->next_thread += SPARE_THREAD_READS;
    state->idle_reads += SPARE_THREAD_READS;
}

static bool is_older_than_recording(const struct process_status *status, uint64_t now)
{
    /* The kernel rounds the start down to a tick. */
    return status->start + 2 * SECOND / (uint64_t)sysconf(_SC_CLK_TCK) + now < clock_read(CLOCK_BOOTTIME);
}

static void forget_counters(struct resource_row *row)
{
    for (enum resource resource = 0; resource < RESOURCE_FIRST_LEVEL; resource++)
        row->values[resource] = 0;
}

static void write_sample(struct tasks *tasks, struct reading *reading, uint32_t process, uint64_t now)
{
    struct process_resources *state = reading->state;
    struct resource_row *row = &reading->row;
    for (enum resource resource = 0; resource < RESOURCE_FIRST_LEVEL; resource++)
        state->totals[resource] += row->values[resource];
    row->process = process;
    row->time = now;
    row->duration = time_between(state->last.time, now);
    state->last = *row;
    if (!state->was_read && reading->pid != tasks->command_pid && is_older_than_recording(&reading->status, now)) {
        forget_counters(row);
        row->known &= ~(resource_bit(RESOURCE_FIRST_LEVEL) - 1);
        row->duration = 0;
    }
    state->was_read = true;
    writer_add_resources(tasks->ingest->writer, row);
}

static void sample_process(struct tasks *tasks, struct process *process, uint64_t now)
{
    struct process_resources *state = state_of(tasks, process);
    uint64_t clock;
    if (state->has_ended || !process_cpu_time(process->pid, &clock))
        return;
    if (clock != state->clock)
        state->idle_reads = 0;
    state->clock = clock;

    SCOPED(reading_deinit) struct reading reading = {process->pid, state};
    if (state->idle_reads >= process->threads.count) {
        reading.row = state->last;
        forget_counters(&reading.row);
    } else if (read_process(&reading, tasks->switch_source)) {
        read_threads(&reading, process);
    } else {
        return;
    }
    write_sample(tasks, &reading, process->id, now);
}

void resources_sample(struct tasks *tasks, uint64_t now)
{
    vec_for(process, &tasks->processes)
        sample_process(tasks, *process, now);
}

/* Finer than /proc, and with the threads that have gone; but children that it has reaped would be mixed in. */
static void read_final_usage(struct reading *reading)
{
    siginfo_t info = {0};
    struct rusage usage;
    if (reading->status.has_reaped ||
        syscall(SYS_waitid, P_PID, reading->pid, &info, WEXITED | WNOHANG | WNOWAIT, &usage) != 0 || !info.si_pid)
        return;
    set_total(reading, RESOURCE_USER_TIME, timeval_to_time(usage.ru_utime));
    set_total(reading, RESOURCE_SYSTEM_TIME, timeval_to_time(usage.ru_stime));
    set_total(reading, RESOURCE_VOLUNTARY_SWITCHES, (uint64_t)usage.ru_nvcsw);
    set_total(reading, RESOURCE_INVOLUNTARY_SWITCHES, (uint64_t)usage.ru_nivcsw);
    set_level(reading, RESOURCE_PEAK_RSS, (uint64_t)usage.ru_maxrss * KIB);
}

void resources_sample_ended_command(struct tasks *tasks, uint32_t process, uint64_t now)
{
    struct process_resources *state = &tasks->command_resources;
    SCOPED(reading_deinit) struct reading reading = {tasks->command_pid, state};
    if (state->has_ended || !read_process(&reading, tasks->switch_source))
        return;
    read_final_usage(&reading);
    read_thread(&reading, reading.pid, &state->leader);
    write_sample(tasks, &reading, process, now);
    state->has_ended = true;
}
