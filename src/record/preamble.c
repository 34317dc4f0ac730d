#include "record/preamble.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "os/machine.h"
#include "os/time.h"

static const struct {
    const char *name;
    const char *description;
    enum event_kind kinds[EVENT_KIND_COUNT];
} TIME_METRICS[] = {
    {"cpu", "time on a CPU, user and system", {EVENT_CPU_SAMPLE, EVENT_CPU_REMAINDER}},
    {"wait", "time off the CPU, blocked or preempted", {EVENT_BLOCKED, EVENT_AWAITING, EVENT_PREEMPTED}},
    {"wall",
     "time on and off the CPU, summed over threads",
     {EVENT_CPU_SAMPLE, EVENT_CPU_REMAINDER, EVENT_BLOCKED, EVENT_AWAITING, EVENT_PREEMPTED}},
    {"blocked", "time off the CPU, waiting for something to happen", {EVENT_BLOCKED, EVENT_AWAITING}},
    {"preempted", "time off the CPU, ready to run", {EVENT_PREEMPTED}},
};

static void write_metrics(struct writer *writer)
{
    for (size_t i = 0; i < COUNT_OF(TIME_METRICS); i++)
        for (const enum event_kind *kind = TIME_METRICS[i].kinds; *kind; kind++)
            writer_add_metric(writer, (struct metric_row){text_bytes(TIME_METRICS[i].name), text_bytes("ns"),
                                                          text_bytes(TIME_METRICS[i].description), *kind});
}

static void write_text(struct writer *writer, enum fact_key key, const char *text)
{
    if (*text)
        writer_add_fact(writer, (struct fact_row){key, .text = text_bytes(text)});
}

static void write_number(struct writer *writer, enum fact_key key, uint64_t number)
{
    writer_add_fact(writer, (struct fact_row){key, .number = number});
}

static void write_machine(struct writer *writer)
{
    struct utsname names = {0};
    uname(&names);
    SCOPED_FREE char *kernel = xformat("%s %s %s", names.sysname, names.release, names.machine);
    SCOPED_FREE char *model = machine_cpu_model();
    write_text(writer, FACT_HOST, names.nodename);
    write_text(writer, FACT_KERNEL, kernel);
    write_text(writer, FACT_CPU_MODEL, model);
    write_number(writer, FACT_CPU_COUNT, (uint64_t)sysconf(_SC_NPROCESSORS_ONLN));
}

void preamble_write(struct writer *writer, const struct record_options *options, const char *engine)
{
    if (!options->skips_cpu)
        write_metrics(writer);
    write_machine(writer);
    write_text(writer, FACT_DEFAULT_METRIC, "cpu");
    write_text(writer, FACT_VERSION, SONDE_VERSION);
    write_text(writer, FACT_ENGINE, engine);
    write_number(writer, FACT_FREQUENCY, options->frequency);
    write_number(writer, FACT_STARTED, clock_read(CLOCK_REALTIME));

    SCOPED(buffer_deinit) struct buffer words = {0};
    buffer_append_words(&words, options->command_line);
    writer_add_fact(writer, (struct fact_row){FACT_COMMAND_LINE, .text = buffer_bytes(&words)});
}
