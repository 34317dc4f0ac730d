#include "record/record.h"

#include <errno.h>
#include <unistd.h>

#include "os/file.h"
#include "os/process.h"
#include "os/thread.h"
#include "record/engine.h"
#include "record/launch.h"
#include "record/preamble.h"
#include "record/relay.h"

#define FLUSH_INTERVAL (400 * MILLISECOND)
#define NAMING_INTERVAL (20 * MILLISECOND)

struct recorder {
    const struct record_options *options;
    struct launcher launcher;
    struct relay relay;
    struct recording recording;
    struct engine *engine; /* NULL once collection has stopped */
    uint32_t command_process;
    bool has_failed;
    bool is_interrupted; /* asked to stop, with no command left to pass that on to */
    uint64_t command_end;
    uint64_t next_flush;
    uint64_t next_naming;
    VEC(struct pollfd) fds;
};

static struct error *open_output(const struct record_options *options, struct writer **writer)
{
    if (options->output)
        return writer_open(options->output, OUTPUT_REPLACE, writer);
    for (unsigned number = 1;; number++) {
        SCOPED_FREE char *path = xformat("%.200s.%u.sonde", path_base_name(options->command[0]), number);
        struct error *err = writer_open(path, OUTPUT_NEW, writer);
        if (!err || error_code(err) != EEXIST)
            return err ? error_advise(err, "Choose another place with -o FILE.") : NULL;
        error_destroy(err);
    }
}

static void stop_engine(struct recorder *self)
{
    if (self->engine)
        self->engine->destroy(self->engine);
    self->engine = NULL;
}

static void flush(struct recorder *self)
{
    struct error *err = self->has_failed ? NULL : ingest_flush(&self->recording.ingest);
    if (!err)
        return;
    self->has_failed = true;
    stop_engine(self);
    self->options->tell(
        error_advise(err, "Recording has stopped, and the program runs on. What was written can be read."));
}

static void take_signals(struct recorder *self)
{
    struct signalfd_siginfo signal;
    while (read(self->launcher.signal_fd, &signal, sizeof signal) == sizeof signal) {
        uint64_t now = recording_now(&self->recording);
        if (signal.ssi_signo == SIGCHLD) {
            if (!self->launcher.has_ended && launcher_poll(&self->launcher))
                self->command_end = now;
        } else if (self->launcher.has_ended) {
            self->is_interrupted = true;
        } else {
            relay_take(&self->relay, &signal, &self->recording.tasks, now);
        }
    }
}

static void wait_for(struct recorder *self, struct engine_wish wish)
{
    self->fds.count = 0;
    vec_push(&self->fds, (struct pollfd){.fd = self->launcher.signal_fd, .events = POLLIN});
    for (size_t i = 0; i < wish.fd_count; i++)
        vec_push(&self->fds, wish.fds[i]);
    struct timespec timeout = time_to_timespec(time_between(recording_now(&self->recording), wish.deadline));
    if (ppoll(self->fds.items, self->fds.count, &timeout, NULL) > 0 && self->fds.items[0].revents)
        take_signals(self);
}

static bool is_over(const struct recorder *self)
{
    bool awaits_others = self->options->wait_all && self->engine && self->recording.tasks.processes.count > 0;
    return self->launcher.has_ended && (!awaits_others || self->is_interrupted);
}

static void follow(struct recorder *self)
{
    while (!is_over(self)) {
        uint64_t now = recording_now(&self->recording);
        if (now >= self->next_flush) {
            flush(self);
            self->next_flush = now + FLUSH_INTERVAL;
        }
        struct engine_wish wish = self->engine ? self->engine->drain(self->engine) : (struct engine_wish){TIME_NEVER};
        if (now >= self->next_naming) {
            namer_wake(self->recording.ingest.namer);
            self->next_naming = now + NAMING_INTERVAL;
        }
        uint64_t relay_due = self->launcher.has_ended ? TIME_NEVER : relay_send(&self->relay, self->launcher.pid, now);
        wish.deadline = MIN(wish.deadline, MIN(self->next_flush, relay_due));
        if (!is_over(self))
            wait_for(self, wish);
    }
}

static void warn_of_survivors(struct recorder *self)
{
    enum { MAX_NAMED = 8 };
    SCOPED(buffer_deinit) struct buffer names = {0};
    size_t count = 0;
    vec_for(entry, &self->recording.tasks.processes) {
        const struct process *process = *entry;
        if (process_is_running(process->pid) && count++ < MAX_NAMED)
            buffer_format(&names, "%s%s (%d)", count > 1 ? ", " : "", process->threads.items[0]->name, process->pid);
    }
    if (count > MAX_NAMED)
        buffer_format(&names, " and %zu more", count - MAX_NAMED);
    if (count)
        notices_warn(&self->recording.ingest.notices, "still running when the recording ended%s: %s",
                     self->options->wait_all ? "" : " (--wait-all waits for them)", buffer_text(&names));
}

static void write_outcome(struct recorder *self, uint64_t now)
{
    struct recording *recording = &self->recording;
    const struct launcher *launcher = &self->launcher;
    if (recording->tasks.command) {
        /* The kernel reported no exec: it took the events away first. */
        struct thread *thread = tasks_find_thread(&recording->tasks, launcher->pid, launcher->pid);
        const char *name = path_base_name(self->options->command[0]);
        if (thread)
            tasks_exec(&recording->tasks, thread, name, 0);
        recording->tasks.has_escapees = true;
        notices_warn(&recording->ingest.notices,
                     "%s is a set-user-ID or unreadable program, which the kernel lets no one sample", name);
    }
    vec_for(thread, &recording->tasks.threads)
        ledger_close_thread(&recording->ledger, *thread, now);
    ledger_reconcile(&recording->ledger, launcher->own_cpu_time, launcher->user_time + launcher->system_time,
                     self->command_end);

    struct writer *writer = recording->writer;
    writer_add_fact(writer, (struct fact_row){FACT_PROCESS_STATUS, self->command_process, self->command_end,
                                              (uint64_t)launcher->status});
    writer_add_fact(writer,
                    (struct fact_row){FACT_WALL_TIME, 0, now, self->options->wait_all ? now : self->command_end});
    writer_add_fact(writer, (struct fact_row){FACT_USER_TIME, 0, now, launcher->user_time});
    writer_add_fact(writer, (struct fact_row){FACT_SYSTEM_TIME, 0, now, launcher->system_time});
    warn_of_survivors(self);
    if (recording->builder.recalled * 200 > recording->samples)
        notices_warn(&recording->ingest.notices,
                     "%llu very deep stacks had changed before they could be read whole, and take their outer frames "
                     "from the stack before",
                     (unsigned long long)recording->builder.recalled);
}

/* Names that are left out are looked up again by whatever reads the file. */
static void wait_for_names(struct recorder *self)
{
    self->is_interrupted = false;
    for (int round = 1; !self->is_interrupted && !namer_wait(self->recording.ingest.namer, FLUSH_INTERVAL); round++) {
        if (round == 3)
            self->options->tell(error_create("reading debug information (Ctrl-C leaves that to the report)"));
        flush(self);
        take_signals(self);
    }
    namer_collect(self->recording.ingest.namer, &self->recording.ingest.notices);
}

static struct error *finish(struct recorder *self)
{
    self->engine->finish(self->engine);
    uint64_t now = recording_now(&self->recording);
    namer_wake(self->recording.ingest.namer);
    stop_engine(self);
    tasks_read_arguments(&self->recording.tasks, TIME_NEVER, now);
    write_outcome(self, now);
    wait_for_names(self);
    return self->has_failed ? NULL : writer_finish(self->recording.writer, now);
}

static struct error *start(struct recorder *self, int *exit_status)
{
    const struct record_options *options = self->options;
    struct recording *recording = &self->recording;
    TRY(perf_engine_create(recording, SECOND / options->frequency, &self->engine));
    preamble_write(recording->writer, options, self->engine->name);
    /* An earlier file of that name is given up only once the command has started. */
    const struct output *output = writer_output(recording->writer);
    if (output->was_created || !output->is_regular)
        TRY(writer_flush(recording->writer));

    TRY(launcher_start(&self->launcher, options->command, exit_status));
    recording->tasks.command_pid = self->launcher.pid;
    recording->tasks.command = options->command;
    self->command_process = tasks_add_process(&recording->tasks, self->launcher.pid, NULL, 0)->process->id;
    thread_ask_for_quick_wakeups();
    return NULL;
}

static struct error *record_into(struct recorder *self, struct writer *writer, struct record_result *result)
{
    recording_init(&self->recording, writer);
    struct error *err = start(self, &result->exit_status);
    if (!err) {
        result->path = xstrdup(writer_output(writer)->path);
        follow(self);
        if (self->engine)
            err = finish(self);
        if (!err && !self->has_failed)
            result->exit_status = launcher_exit_status(&self->launcher);
    }
    stop_engine(self);
    recording_deinit(&self->recording);
    vec_deinit(&self->fds);
    return err;
}

struct error *record_run(const struct record_options *options, struct record_result *result)
{
    *result = (struct record_result){.exit_status = -1};
    struct recorder self = {.options = options};
    TRY(launcher_init(&self.launcher));

    struct writer *writer;
    struct error *err = open_output(options, &writer);
    if (!err) {
        err = record_into(&self, writer, result);
        if (result->path)
            writer_destroy(writer);
        else
            writer_discard(writer);
    }
    launcher_deinit(&self.launcher);
    return err;
}
