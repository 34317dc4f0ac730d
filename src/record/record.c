#include "record/record.h"

#include <errno.h>
#include <unistd.h>

#include "os/file.h"
#include "os/thread.h"
#include "record/attach.h"
#include "record/control.h"
#include "record/engines.h"
#include "record/outcome.h"
#include "record/preamble.h"
#include "record/relay.h"
#include "record/suspension.h"
#include "record/tracer.h"

#define FLUSH_INTERVAL (400 * MILLISECOND)
#define NAMING_INTERVAL (20 * MILLISECOND)

struct recorder {
    const struct record_options *options;
    struct launcher launcher;
    struct relay relay;
    struct attachment attachment;
    struct control control;
    struct recording recording;
    struct engine *engine; /* NULL once collection has stopped */
    uint32_t command_process;
    bool has_failed;
    bool was_moved;      /* the file */
    bool is_interrupted; /* asked to stop, with no command left to pass that on to */
    uint64_t command_end;
    uint64_t next_naming;
    uint64_t next_resources;
    VEC(struct pollfd) fds;
};

static struct error *open_output(const struct recorder *self, struct writer **writer)
{
    const struct record_options *options = self->options;
    if (options->output)
        return writer_open(options->output, OUTPUT_REPLACE, writer);
    const char *program = options->whole_machine ? "machine"
                          : options->command     ? options->command[0]
                                                 : self->attachment.name;
    for (unsigned number = 1;; number++) {
        SCOPED_FREE char *path = xformat("%.200s.%u.sonde", path_base_name(program), number);
        struct error *err = writer_open(path, OUTPUT_NEW, writer);
        if (!err || error_code(err) != EEXIST)
            return err ? error_advise(err, "Choose another place with -o FILE.") : NULL;
        error_destroy(err);
    }
}

static bool command_is_running(const struct recorder *self)
{
    return self->launcher.pid && !self->launcher.has_ended;
}

static void stop_engine(struct recorder *self)
{
    if (self->recording.tracer)
        tracer_destroy(self->recording.tracer);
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

static void end_command(struct recorder *self, uint64_t now)
{
    if (self->engine)
        resources_sample_ended_command(&self->recording.tasks, self->command_process, now);
    launcher_reap(&self->launcher);
    self->command_end = now;
}

static void take_signals(struct recorder *self)
{
    struct signalfd_siginfo signal;
    while (read(self->launcher.signal_fd, &signal, sizeof signal) == sizeof signal) {
        uint64_t now = recording_now(&self->recording);
        if (signal.ssi_signo == SIGCHLD) {
            if (command_is_running(self) && launcher_has_zombie(&self->launcher))
                end_command(self, now);
        } else if (control_owns_signal((int)signal.ssi_signo)) {
            if (self->engine)
                control_obey(&self->control, &self->recording, self->engine, (int)signal.ssi_signo);
        } else if (command_is_running(self)) {
            relay_take(&self->relay, &signal, &self->recording.tasks, now);
        } else {
            self->is_interrupted = true;
        }
    }
}

static void wait_for(struct recorder *self, struct engine_wish wish)
{
    uint64_t now = recording_now(&self->recording);
    uint64_t relay_due = command_is_running(self) ? relay_send(&self->relay, self->launcher.pid, now) : TIME_NEVER;
    self->fds.count = 0;
    vec_push(&self->fds, (struct pollfd){.fd = self->launcher.signal_fd, .events = POLLIN});
    for (size_t i = 0; i < wish.fd_count; i++)
        vec_push(&self->fds, wish.fds[i]);
    if (self->recording.tracer)
        vec_push(&self->fds, tracer_prober(self->recording.tracer)->bell);
    struct timespec timeout = time_to_timespec(time_between(now, MIN(wish.deadline, relay_due)));
    if (ppoll(self->fds.items, self->fds.count, &timeout, NULL) > 0 && self->fds.items[0].revents)
        take_signals(self);
}

static bool is_over(const struct recorder *self)
{
    const struct record_options *options = self->options;
    const struct tasks *tasks = &self->recording.tasks;
    if (!self->engine || self->is_interrupted || recording_now(&self->recording) >= options->duration)
        return true;
    if (options->whole_machine)
        return self->launcher.has_ended;
    return !command_is_running(self) && !attachment_is_alive(&self->attachment, tasks) &&
           !(options->wait_all && tasks->processes.count);
}

static void follow(struct recorder *self)
{
    const struct record_options *options = self->options;
    struct recording *recording = &self->recording;
    self->next_resources = options->command ? options->interval : 0;
    SCOPED(suspension_deinit) struct suspension suspension;
    suspension_init(&suspension);
    while (!is_over(self)) {
        uint64_t now = recording_now(recording);
        bool must_stop = suspension_is_due(&suspension, now);
        if (must_stop)
            recording->next_flush = now;
        struct engine_wish wish = self->engine->drain(self->engine);
        uint64_t tracer_due = recording->tracer ? tracer_drain(recording->tracer) : TIME_NEVER;
        wish.deadline = MIN(wish.deadline, tracer_due);
        if (now >= self->next_naming) {
            namer_wake(recording->ingest.namer);
            self->next_naming = now + NAMING_INTERVAL;
        }
        if (now >= self->next_resources) {
            resources_sample(&recording->tasks, recording_now(recording));
            self->next_resources = now - now % options->interval + options->interval;
        }
        if (now >= recording->next_flush) {
            flush(self);
            recording->next_flush = now + FLUSH_INTERVAL;
        }
        wish.deadline = MIN(MIN(wish.deadline, options->duration), MIN(recording->next_flush, self->next_resources));
        if (must_stop)
            suspension_obey(&suspension);
        else if (!is_over(self))
            wait_for(self, wish);
    }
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

/* A command such as `git clean` takes the file away. */
static struct error *complete_file(struct recorder *self, uint64_t now)
{
    const struct output *output = writer_output(self->recording.writer);
    TRY(writer_finish(self->recording.writer, now));
    TRY(output_restore(output, &self->was_moved));
    if (self->was_moved)
        self->options->tell(error_create("%s was moved, and is complete under its new name", output->path));
    return NULL;
}

static struct error *finish(struct recorder *self)
{
    const struct record_options *options = self->options;
    struct recording *recording = &self->recording;
    uint64_t end = self->launcher.has_ended && !options->wait_all ? self->command_end : recording_now(recording);
    self->engine->finish(self->engine);
    uint64_t now = recording_now(recording);
    namer_wake(recording->ingest.namer);
    if (recording->tracer)
        tracer_finish(recording->tracer);
    stop_engine(self);

    resources_sample(&recording->tasks, now);
    outcome_write(recording, end, now);
    if (self->launcher.has_ended) {
        outcome_write_command(recording, &self->launcher, self->command_process, self->command_end,
                              !options->whole_machine && !self->control.was_ever_paused);
        if (!options->whole_machine)
            outcome_name_survivors(recording, options->wait_all ? "" : " (--wait-all waits for them)");
    }
    wait_for_names(self);
    return self->has_failed ? NULL : complete_file(self, now);
}

static struct error *start_engine(struct recorder *self)
{
    const struct record_options *options = self->options;
    struct engine_request request = {ENGINE_CHILDREN, self->attachment.pids, SECOND / options->frequency};
    if (options->whole_machine || !options->command)
        request.scope = options->whole_machine ? ENGINE_MACHINE : ENGINE_PROCESS;
    const char *name = options->engine;
    TRY(engines_create(&self->recording, &request, &name, &self->engine));
    preamble_write(self->recording.writer, options, name);
    if (record_needs_probes(options))
        TRY(tracer_create(&self->recording, self->engine->agents, &options->probing, &options->collecting,
                          options->tell));
    if (options->skips_cpu) {
        self->engine->set_paused(self->engine, true);
        self->control.keeps_engine_paused = self->control.was_ever_paused = true;
    }
    if (options->starts_paused) {
        control_set_paused(&self->control, &self->recording, self->engine, true, 0);
        options->tell(error_create("paused; to resume, run: kill -USR1 %d", getpid()));
    }
    return NULL;
}

static struct error *start_command(struct recorder *self, int *exit_status)
{
    char *const *command = self->options->command;
    struct tasks *tasks = &self->recording.tasks;
    struct engine *engine = self->engine;
    char *const *environment = engine->environment ? engine->environment(engine, command) : environ;
    TRY(self->recording.tracer
            ? prober_start(tracer_prober(self->recording.tracer), &self->launcher, command, exit_status)
            : launcher_start(&self->launcher, command, environment, exit_status));
    tasks->command_pid = self->launcher.pid;
    tasks->command = command;
    self->command_process = tasks_add_process(tasks, self->launcher.pid, NULL, 0)->process->id;
    return NULL;
}

static void announce_attachment(struct recorder *self)
{
    const struct record_options *options = self->options;
    if (options->duration == TIME_NEVER)
        options->tell(options->whole_machine ? error_create("recording the whole machine; Ctrl-C stops")
                                             : error_create("recording %s (%d); Ctrl-C stops", self->attachment.name,
                                                            self->attachment.pids.items[0]));
    if (self->attachment.other_children)
        notices_warn(&self->recording.ingest.notices, "child processes that were running already are left out (%zu)%s",
                     self->attachment.other_children, options->with_descendants ? "" : "; --descendants adds them");
}

static struct error *start(struct recorder *self, int *exit_status)
{
    TRY(start_engine(self));
    /* An earlier file of that name is given up only once the command has started. */
    const struct output *output = writer_output(self->recording.writer);
    if (output->was_created || !output->is_regular)
        TRY(writer_flush(self->recording.writer));
    if (self->options->command)
        TRY(start_command(self, exit_status));
    thread_ask_for_quick_wakeups();
    if (self->recording.tracer)
        TRY(prober_attach(tracer_prober(self->recording.tracer), &self->attachment.pids));
    if (!self->options->command)
        announce_attachment(self);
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
        result->can_be_summed_up =
            !err && !self->has_failed && !self->is_interrupted && !self->was_moved && writer_output(writer)->is_regular;
        while (command_is_running(self))
            wait_for(self, (struct engine_wish){TIME_NEVER});
        if (!err && !self->has_failed)
            result->exit_status = self->options->command ? launcher_exit_status(&self->launcher) : 0;
    }
    stop_engine(self);
    recording_deinit(&self->recording);
    vec_deinit(&self->fds);
    return err;
}

/* In the /proc of another PID namespace, the IDs that the kernel reports would lead to strangers. */
static struct error *check_proc(void)
{
    char id[16] = {0};
    if (readlink("/proc/self", id, sizeof id - 1) > 0 && strtol(id, NULL, 10) == getpid())
        return NULL;
    return error_advise(error_create("/proc is not mounted, or is that of another PID namespace"),
                        "Mount it with: mount -t proc proc /proc (unshare does so with --mount-proc)");
}

static struct error *record_target(struct recorder *self, struct record_result *result)
{
    const struct record_options *options = self->options;
    TRY(check_proc());
    TRY(attachment_init(&self->attachment, &options->pids, options->with_descendants));
    struct writer *writer;
    TRY(open_output(self, &writer));
    struct error *err = record_into(self, writer, result);
    if (result->path)
        writer_destroy(writer);
    else
        writer_discard(writer);
    return err;
}

struct error *record_run(const struct record_options *options, struct record_result *result)
{
    *result = (struct record_result){.exit_status = -1};
    struct recorder self = {.options = options};
    TRY(launcher_init(&self.launcher));
    struct error *err = record_target(&self, result);
    attachment_deinit(&self.attachment);
    launcher_deinit(&self.launcher);
    return err;
}
