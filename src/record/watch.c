#include "record/watch.h"

#include <unistd.h>

#include "os/file.h"
#include "os/thread.h"
#include "os/time.h"
#include "record/attach.h"
#include "record/control.h"
#include "record/relay.h"

#define DRAIN_INTERVAL (20 * MILLISECOND)
enum { MAX_REFUSALS_TOLD = 5, MAX_CONTROL_LINE = 4096 };

struct watcher {
    const struct watch_options *options;
    struct launcher launcher;
    struct relay relay;
    struct attachment attachment;
    struct prober prober;
    struct meter meter;
    uint64_t origin;
    bool is_interrupted;
    int control_fd;
    struct buffer control_line;
    struct string_pool warnings;
    size_t refusals;
};

static void on_warning(void *context, const char *text)
{
    struct watcher *self = context;
    uint32_t known = string_pool_count(&self->warnings);
    if (string_pool_intern(&self->warnings, text_bytes(text)) == known)
        self->options->tell(error_create("%s", text));
}

static void on_refusal(void *context, const struct probe *probe, const char *reason, bool is_counted)
{
    struct watcher *self = context;
    if (self->refusals++ < MAX_REFUSALS_TOLD)
        self->options->tell(error_create("%s in %s is %s: %s", probe->name, path_base_name(probe->path),
                                         is_counted ? "counted, but not timed" : "not probed", reason));
}

static void on_seat(void *context, struct seat *seat)
{
    struct watcher *self = context;
    meter_take(&self->meter, seat, probes_catalog(self->prober.probes), self->prober.agents);
}

static bool command_is_running(const struct watcher *self)
{
    return self->launcher.pid && !self->launcher.has_ended;
}

static bool target_is_running(const struct watcher *self)
{
    vec_for(pid, &self->attachment.pids)
        if (process_is_running(*pid))
            return true;
    return command_is_running(self);
}

static void take_signals(struct watcher *self)
{
    struct signalfd_siginfo signal;
    while (read(self->launcher.signal_fd, &signal, sizeof signal) == sizeof signal) {
        if (signal.ssi_signo == SIGCHLD) {
            if (command_is_running(self) && launcher_has_zombie(&self->launcher))
                launcher_reap(&self->launcher);
        } else if (command_is_running(self)) {
            relay_take(&self->relay, &signal, &(struct tasks){.command_pid = self->launcher.pid}, time_now());
        } else {
            self->is_interrupted |= !control_owns_signal((int)signal.ssi_signo);
        }
    }
}

static void obey(struct watcher *self, const char *line)
{
    struct catalog *catalog = probes_catalog(self->prober.probes);
    if (line[0] == '+' && line[1])
        catalog_add(catalog, (struct probe_request){line + 1, PROBE_TIME});
    else if (line[0] == '-' && !catalog_remove(catalog, line + 1))
        self->options->tell(error_create("'%s' is not among the patterns", line + 1));
    else if (line[0] && line[0] != '-')
        self->options->tell(error_create("write +PATTERN to add probes, or -PATTERN to take them out"));
    probes_update(self->prober.probes);
}

static void take_control_lines(struct watcher *self)
{
    char text[256];
    ssize_t size = read(self->control_fd, text, sizeof text);
    if (size <= 0)
        self->control_fd = -1;
    for (ssize_t i = 0; i < size; i++) {
        if (text[i] == '\n') {
            obey(self, buffer_text(&self->control_line));
            self->control_line.size = 0;
        } else if (text[i] != '\r' && self->control_line.size < MAX_CONTROL_LINE) {
            buffer_append_byte(&self->control_line, (uint8_t)text[i]);
        }
    }
}

/* A job in the background would be stopped for reading its terminal. */
static bool may_read(int fd)
{
    return fd >= 0 && (!isatty(fd) || tcgetpgrp(fd) == getpgrp());
}

static void wait_until(struct watcher *self, uint64_t deadline, bool is_probing)
{
    uint64_t now = time_now();
    uint64_t relay_due = command_is_running(self) ? relay_send(&self->relay, self->launcher.pid, now) : TIME_NEVER;
    struct pollfd fds[] = {{self->launcher.signal_fd, POLLIN},
                           {may_read(self->control_fd) ? self->control_fd : -1, POLLIN},
                           self->prober.bell};
    struct timespec timeout = time_to_timespec(time_between(now, MIN(deadline, relay_due)));
    ppoll(fds, is_probing ? COUNT_OF(fds) : 1, &timeout, NULL);
    if (fds[0].revents)
        take_signals(self);
    if (fds[1].revents)
        take_control_lines(self);
}

static struct error *report(struct watcher *self)
{
    const struct catalog *catalog = probes_catalog(self->prober.probes);
    meter_begin_reading(&self->meter);
    prober_drain(&self->prober);
    meter_end_reading(&self->meter, catalog);
    struct watch_reading reading = {time_now() - self->origin, catalog->probes.items, self->meter.reading.items,
                                    catalog->probes.count};
    return self->options->on_reading(self->options->context, &reading);
}

static struct error *follow(struct watcher *self)
{
    const struct watch_options *options = self->options;
    uint64_t next_reading = options->interval;
    for (;;) {
        prober_drain(&self->prober);
        uint64_t now = time_now() - self->origin;
        if (self->is_interrupted || now >= options->duration || !target_is_running(self))
            return NULL;
        if (now >= next_reading) {
            TRY(report(self));
            next_reading = now - now % options->interval + options->interval;
        }
        wait_until(self, self->origin + MIN(MIN(next_reading, options->duration), now + DRAIN_INTERVAL), true);
    }
}

static struct error *watch_target(struct watcher *self, int *exit_status)
{
    const struct watch_options *options = self->options;
    TRY(attachment_init(&self->attachment, &options->pids, options->with_descendants));
    TRY(prober_init(&self->prober, NULL, &options->probing, options->times_cpu ? DESK_CPU_TIMERS : DESK_TIMERS,
                    (struct probes_listener){{self, on_refusal, on_warning}, NULL, on_seat}));
    self->origin = time_now();
    if (options->command)
        TRY(prober_start(&self->prober, &self->launcher, options->command, exit_status));
    thread_ask_for_quick_wakeups();
    TRY(prober_attach(&self->prober, &self->attachment.pids));
    if (!options->command)
        self->origin = time_now();

    struct error *err = follow(self);
    /* The last reading shows what runs on, and so nothing as running in a target that has ended. */
    if (!target_is_running(self))
        probes_detach(self->prober.probes);
    if (!err)
        err = report(self);
    prober_finish(&self->prober);
    if (self->refusals > MAX_REFUSALS_TOLD)
        options->tell(error_create("%zu more functions were not probed, or only counted; sonde record lists them all",
                                   self->refusals - MAX_REFUSALS_TOLD));
    return err;
}

struct error *watch_run(const struct watch_options *options, int *exit_status)
{
    *exit_status = -1;
    struct watcher self = {options, .prober.tell = options->tell, .control_fd = options->control_fd};
    TRY(launcher_init(&self.launcher));
    struct error *err = watch_target(&self, exit_status);
    prober_deinit(&self.prober);
    while (command_is_running(&self))
        wait_until(&self, TIME_NEVER, false);
    if (!err)
        *exit_status = options->command ? launcher_exit_status(&self.launcher) : 0;
    meter_deinit(&self.meter);
    attachment_deinit(&self.attachment);
    launcher_deinit(&self.launcher);
    buffer_deinit(&self.control_line);
    string_pool_deinit(&self.warnings);
    return err;
}
