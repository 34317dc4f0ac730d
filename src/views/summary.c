#include "views/summary.h"

#include <sys/wait.h>

#include "query/facts.h"
#include "query/locks.h"
#include "query/tally.h"
#include "util/text.h"
#include "views/budget.h"
#include "views/format.h"
#include "views/io.h"
#include "views/locks.h"
#include "views/printer.h"
#include "views/summary_calls.h"
#include "views/summary_heap.h"
#include "views/view.h"

enum { TOP_FUNCTIONS = 5 };

struct summary {
    struct printer printer;
    struct experiment *experiment;
    const struct profile *profile; /* of `cpu` if there is that */
    bool has_cpu;
    struct budget budget;
};

PRINTF_LIKE(3) static void say(struct summary *self, enum ink ink, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    printer_paragraph(&self->printer, ink, 0, text);
}

static struct formatted format_time(uint64_t time)
{
    return format_amount(time, "ns");
}

static void print_heading(struct summary *self, bool is_of_machine)
{
    const struct experiment *experiment = self->experiment;
    struct formatted wall = format_time(self->budget.wall);
    if (is_of_machine || experiment->processes.count < 2) {
        say(self, INK_BOLD, "sonde: recorded the whole machine for %s", wall.text);
        return;
    }
    const struct experiment_process *process = &experiment->processes.items[1];
    const char *name = experiment->programs.items[process->program].name;
    int code = process_exit_code(process);
    if (code == EXIT_CODE_UNKNOWN)
        say(self, INK_BOLD, "sonde: recorded %s for %s", name, wall.text);
    else if (WIFSIGNALED(process->status))
        say(self, INK_BOLD, "sonde: %s ran for %s, and was killed by signal %d (%s)", name, wall.text,
            WTERMSIG(process->status), strsignal(WTERMSIG(process->status)));
    else if (code)
        say(self, INK_BOLD, "sonde: %s ran for %s, and exited with status %d", name, wall.text, code);
    else
        say(self, INK_BOLD, "sonde: %s ran for %s", name, wall.text);
}

static struct error *count_samples(const struct experiment *experiment, struct tally *tally)
{
    const struct metric sampled = {.name = "cpu", .terms = {{EVENT_CPU_SAMPLE}}, .term_count = 1};
    return tally_metric(experiment, &sampled, (struct event_selection){0}, tally);
}

static struct error *print_cpu(struct summary *self)
{
    const struct profile *cpu = self->profile;
    SCOPED(tally_deinit) struct tally samples = {0};
    TRY(count_samples(self->experiment, &samples));
    uint64_t system = profile_marker_total(cpu, MARKER_KERNEL);
    uint64_t unsampled = profile_marker_total(cpu, MARKER_UNSAMPLED);

    printer_end_line(&self->printer);
    SCOPED_FREE char *coverage = samples.events ? xformat("%s %s %s of it", format_amount(samples.events, "").text,
                                                          samples.events == 1 ? "sample covers" : "samples cover",
                                                          format_share(samples.total, cpu->total).text)
                                                : xstrdup("No samples cover it");
    say(self, INK_PLAIN, "CPU time %s: %s user, %s system, %s unsampled. %s.", format_time(cpu->total).text,
        format_time(time_between(system + unsampled, cpu->total)).text, format_time(system).text,
        format_time(unsampled).text, coverage);
    if (samples.events)
        view_print_top_functions(self->printer.out, cpu, TOP_FUNCTIONS);
    return NULL;
}

static void append_shell_word(struct buffer *out, const char *word)
{
    static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+,-./:@_";
    const char *quote = word[strspn(word, PLAIN)] ? "'" : "";
    buffer_format(out, "%s%s", quote, *word == '-' ? "./" : "");
    for (; *word; word++)
        buffer_format(out, *word == '\'' ? "'\\%c'" : "%c", *word);
    buffer_append_text(out, quote);
}

/* The command is never broken across lines, so that it can be copied. */
static void print_next_step(struct summary *self)
{
    const uint64_t *parts = self->budget.parts;
    bool mostly_waits = parts[BUDGET_WAITING] > parts[BUDGET_USER] + parts[BUDGET_SYSTEM] + parts[BUDGET_CHILDREN];
    SCOPED(buffer_deinit) struct buffer command = {0};
    buffer_append_text(&command, "Next: sonde report ");
    append_shell_word(&command, self->experiment->path);
    if (self->experiment->probes.count)
        buffer_append_text(&command, " --view calls");
    else if (self->experiment->heap_chunks.count)
        buffer_append_text(&command, " --view heap");
    else if (locks_were_recorded(self->experiment))
        buffer_append_text(&command, self->experiment->deadlocks.count ? " --view deadlocks" : " --view locks");
    else if (experiment_find_metric(self->experiment, "io-time"))
        buffer_append_text(&command, " --view io");
    else
        buffer_format(&command, " --view tree%s", mostly_waits ? " --metric wall" : "");

    SCOPED(buffer_deinit) struct buffer line = {0};
    text_append_printable(&line, buffer_bytes(&command));
    printer_write(&self->printer, INK_BOLD, buffer_bytes(&line));
    printer_end_line(&self->printer);
}

static struct error *print(struct summary *self, bool is_of_machine)
{
    const struct run_fact *wall = &self->experiment->facts[FACT_WALL_TIME];
    bool has_budget = self->has_cpu && !is_of_machine;
    self->budget.wall = wall->known ? wall->number : self->experiment->duration;
    if (has_budget)
        TRY(budget_compute(self->experiment, &self->budget));
    print_heading(self, is_of_machine);
    if (has_budget) {
        SCOPED(table_deinit) struct table table;
        budget_table_init(&table, self->experiment, &self->budget);
        printer_table(&self->printer, &table);
    }
    if (self->has_cpu)
        TRY(print_cpu(self));
    TRY(summary_print_heap(&self->printer, self->experiment));
    TRY(summary_print_locks(&self->printer, self->experiment));
    TRY(summary_print_io(&self->printer, self->experiment));
    TRY(summary_print_calls(&self->printer, self->experiment));
    printer_end_line(&self->printer);
    vec_for(warning, &self->profile->warnings)
        say(self, INK_YELLOW, "Warning: %s.", *warning);
    print_next_step(self);
    return NULL;
}

struct error *summary_print(FILE *out, const char *path, bool is_of_machine)
{
    SCOPED(experiment_release) struct experiment *experiment = NULL;
    TRY(experiment_open(path, &experiment));
    SCOPED(profile_release) struct profile *profile = NULL;
    bool has_cpu = experiment_find_metric(experiment, "cpu");
    TRY(profile_create(experiment, &(struct query){.metric = has_cpu ? "cpu" : NULL}, &profile));

    struct screen screen = screen_of(fileno(out));
    struct summary self = {{out, &screen}, experiment, profile, has_cpu};
    struct error *err = print(&self, is_of_machine);
    printer_deinit(&self.printer);
    budget_deinit(&self.budget);
    return err;
}
