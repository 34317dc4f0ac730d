#include "views/info.h"

#include "query/facts.h"
#include "query/tally.h"
#include "views/additions.h"
#include "views/probes.h"

static struct cell fact_text(const struct experiment *experiment, enum fact_key key)
{
    return text_cell(experiment->facts[key].known ? (const char *)experiment->facts[key].text.data : NULL);
}

static struct cell fact_amount(const struct experiment *experiment, enum fact_key key, const char *unit)
{
    return cell_if_known(experiment->facts[key].known, amount_cell(experiment->facts[key].number, unit));
}

static void add_facts(const struct experiment *experiment, const struct tally *samples, struct document *document)
{
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    const char *command_line = join_arguments(&scratch, experiment->facts[FACT_COMMAND_LINE].text);
    const struct metric *default_metric = experiment_default_metric(experiment);
    const struct document_fact facts[] = {
        {"file", "File", text_cell(experiment->path)},
        {"status", "Status", text_cell(experiment_status_name(experiment->status))},
        {"command_line", "Recorded by", text_cell(document_keep(document, command_line))},
        {"started", "Started", date_cell(&document->arena, experiment->facts[FACT_STARTED].number)},
        {"wall_time", "Wall time", fact_amount(experiment, FACT_WALL_TIME, "ns")},
        {"user_time", "User time", fact_amount(experiment, FACT_USER_TIME, "ns")},
        {"system_time", "System time", fact_amount(experiment, FACT_SYSTEM_TIME, "ns")},
        {"duration", experiment->facts[FACT_WALL_TIME].known ? NULL : "Duration", time_cell(experiment->duration)},
        {"engine", "Engine", fact_text(experiment, FACT_ENGINE)},
        {"frequency", "Rate (Hz)", fact_amount(experiment, FACT_FREQUENCY, "Hz")},
        {"samples", "Samples", amount_cell(samples->events, "count")},
        {"truncated_stacks", "Cut stacks", amount_cell(samples->cut_events, "count")},
        {"lost", "Lost records", amount_cell(experiment->lost, "count")},
        {"default_metric", NULL, text_cell(default_metric ? default_metric->name : NULL)},
        {"host", "Host", fact_text(experiment, FACT_HOST)},
        {"kernel", "Kernel", fact_text(experiment, FACT_KERNEL)},
        {"cpu_model", "CPU model", fact_text(experiment, FACT_CPU_MODEL)},
        {"cpu_count", "CPUs", fact_amount(experiment, FACT_CPU_COUNT, "count")},
        {"version", "sonde version", fact_text(experiment, FACT_VERSION)},
        {"format_version", "File format", number_cell(experiment->version)},
        {"file_size", "File size", amount_cell(experiment->file_size, "bytes")},
        {"archived_files", experiment->files.count ? "Archived files" : NULL, number_cell(experiment->files.count)},
    };
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        vec_push(&document->facts, facts[i]);

    vec_for(warning, &experiment->warnings)
        vec_push(&document->warnings, *warning);
    if (describe_cut_stacks(&scratch, samples->cut_value, samples->total, "sampled time"))
        vec_push(&document->warnings, document_keep(document, buffer_text(&scratch)));
}

static struct error *add_metrics(const struct experiment *experiment, struct document *document)
{
    static const struct table_column COLUMNS[] = {
        {"name", "Metric", 0}, {"unit"}, {"total", "Total", 1}, {"description", "Description", 2}, {0},
    };
    struct table *table = document_add_table(document, "metrics", COLUMNS, UNLIMITED);
    vec_for(metric, &experiment->metrics) {
        SCOPED(tally_deinit) struct tally tally = {0};
        TRY(tally_metric(experiment, metric, (struct event_selection){0}, &tally));
        table_add_row(table, (struct cell[]){text_cell(metric->name), text_cell(metric->unit),
                                             amount_cell(tally.total, metric->unit), text_cell(metric->description)});
    }
    return NULL;
}

/* The commands that the process ran before its last, oldest first. */
static struct cell earlier_programs(const struct experiment *experiment, const struct experiment_process *process,
                                    struct table *table)
{
    const struct experiment_program *programs = experiment->programs.items;
    SCOPED_VEC VEC(uint32_t) ids = {0};
    for (uint32_t id = programs[process->program].previous; id && process->has_execed; id = programs[id].previous)
        vec_push(&ids, id);

    SCOPED(buffer_deinit) struct buffer list = {0};
    SCOPED(buffer_deinit) struct buffer command = {0};
    for (size_t i = ids.count; i-- > 0;) {
        program_command(&command, &programs[ids.items[i]]);
        buffer_append_text(&list, buffer_text(&command));
        buffer_append_byte(&list, '\0');
    }
    return (struct cell){CELL_LIST, ids.count, arena_copy(&table->arena, buffer_bytes(&list))};
}

static void add_processes(const struct experiment *experiment, size_t limit, struct document *document)
{
    static const struct table_column COLUMNS[] = {
        {"pid", "PID", 0},     {"command", "Command", 5}, {"exit", "Exit", 4},  {"parent", "Parent", 1},
        {"start", "Start", 2}, {"end", "End", 3},         {"earlier_programs"}, {0},
    };
    struct table *table = document_add_table(document, "processes", COLUMNS, limit);
    SCOPED(buffer_deinit) struct buffer text = {0};
    for (size_t i = 1; i < experiment->processes.count; i++) {
        const struct experiment_process *process = &experiment->processes.items[i];
        const char *command = table_keep(table, program_command(&text, &experiment->programs.items[process->program]));
        int exit = process_exit_code(process);
        struct cell parent = number_cell(experiment->processes.items[process->parent].pid);
        table_add_row(table, (struct cell[]){number_cell(process->pid), command_cell(command),
                                             cell_if_known(exit != EXIT_CODE_UNKNOWN, number_cell((uint64_t)exit)),
                                             cell_if_known(process->parent, parent), time_cell(process->start),
                                             time_cell(process->end), earlier_programs(experiment, process, table)});
    }
}

static void add_threads(const struct experiment *experiment, size_t limit, struct document *document)
{
    static const struct table_column COLUMNS[] = {
        {"pid", "PID", 0}, {"tid", "TID", 1}, {"name", "Thread", 4}, {"start", "Start", 2}, {"end", "End", 3}, {0},
    };
    struct table *table = document_add_table(document, "threads", COLUMNS, limit);
    for (size_t i = 1; i < experiment->threads.count; i++) {
        const struct experiment_thread *thread = &experiment->threads.items[i];
        struct cell pid = number_cell(experiment->processes.items[thread->process].pid);
        table_add_row(table, (struct cell[]){cell_if_known(thread->process, pid), number_cell(thread->tid),
                                             text_cell(*thread->name ? thread->name : NULL), time_cell(thread->start),
                                             time_cell(thread->end)});
    }
}

struct error *info_build(const struct experiment *experiment, size_t limit, struct document *document)
{
    static const struct metric SAMPLES = {.name = "samples", .terms = {{EVENT_CPU_SAMPLE}}, .term_count = 1};
    SCOPED(tally_deinit) struct tally samples = {0};
    TRY(tally_metric(experiment, &SAMPLES, (struct event_selection){0}, &samples));
    add_facts(experiment, &samples, document);
    add_notes_table(experiment, UNLIMITED, document);
    TRY(add_metrics(experiment, document));
    add_marks_table(experiment, limit, document);
    add_pauses_table(experiment, limit, document);
    add_labels_table(experiment, limit, document);
    probes_add_info(experiment, limit, document);
    add_processes(experiment, limit, document);
    add_threads(experiment, limit, document);
    return NULL;
}
