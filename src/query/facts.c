#include "query/facts.h"

#include <sys/wait.h>

int process_exit_code(const struct experiment_process *process)
{
    if (process->has_status && WIFEXITED(process->status))
        return WEXITSTATUS(process->status);
    if (process->has_status && WIFSIGNALED(process->status))
        return 128 + WTERMSIG(process->status);
    return EXIT_CODE_UNKNOWN;
}

const char *join_arguments(struct buffer *out, struct bytes arguments)
{
    out->size = 0;
    if (arguments.size && arguments.data[arguments.size - 1] == '\0')
        arguments.size--;
    for (size_t i = 0; i < arguments.size; i++)
        buffer_append_byte(out, arguments.data[i] ? arguments.data[i] : ' ');
    return out->size ? buffer_text(out) : NULL;
}

const char *program_command(struct buffer *out, const struct experiment_program *program)
{
    const char *command = join_arguments(out, program->arguments);
    return command ? command : join_arguments(out, text_bytes(program->name));
}

const char *describe_cut_stacks(struct buffer *out, uint64_t cut, uint64_t all, const char *what)
{
    out->size = 0;
    if (cut == 0)
        return NULL;
    double percent = 100 * (double)cut / (double)all;
    buffer_format(out, "%s%.1f%% of %s is under %s: those stacks could not be followed to their start",
                  percent < 0.1 ? "less than " : "", MAX(percent, 0.1), what, MARKER_TRUNCATED);
    return buffer_text(out);
}

const char *experiment_status_name(enum experiment_status status)
{
    static const char *const NAMES[] = {
        [EXPERIMENT_INCOMPLETE] = "incomplete", [EXPERIMENT_COMPLETE] = "complete", [EXPERIMENT_FAILED] = "failed"};
    return NAMES[status];
}

const struct metric *experiment_default_metric(const struct experiment *experiment)
{
    const struct run_fact *chosen = &experiment->facts[FACT_DEFAULT_METRIC];
    const struct metric *metric =
        chosen->known ? experiment_find_metric(experiment, (const char *)chosen->text.data) : NULL;
    if (!metric)
        metric = experiment_find_metric(experiment, "cpu");
    return metric || !experiment->metrics.count ? metric : experiment->metrics.items;
}
