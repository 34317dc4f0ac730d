#include "views/info.h"

#include "cli/analysis.h"
#include "cli/commands.h"

/* Of processes, of threads, and of each other list. */
enum { ROWS_IN_TEXT = 10 };

static struct error *describe(const struct arguments *arguments, const struct presentation *presentation)
{
    SCOPED(experiment_release) struct experiment *experiment = NULL;
    TRY(open_one(arguments->operands.items[0], &experiment));
    SCOPED(document_deinit) struct document document = {0};
    TRY(info_build(experiment, presentation_limit(presentation, ROWS_IN_TEXT), &document));
    presentation_print(presentation, &document);
    return NULL;
}

static int run(const struct arguments *arguments)
{
    if (arguments->operands.count > 1)
        return command_fail_usage(arguments, error_create("info describes one file at a time"));
    struct presentation presentation;
    struct error *err = presentation_from_arguments(arguments, &presentation);
    if (err)
        return command_fail_usage(arguments, err);
    err = describe(arguments, &presentation);
    return err ? command_fail(arguments, err) : EXIT_OK;
}

static const struct example EXAMPLES[] = {
    {"sonde info", "Describe the newest recording."},
    {"sonde info app.1.sonde --format json", "Its status, metrics, processes and threads, for a script."},
    {0},
};

const struct command INFO_COMMAND = {
    .name = "info",
    .summary = "Describe a recording",
    .usage = "[FILE] [OPTION]...",
    .description =
        "Tells how and where a file was recorded, whether it is complete, what was lost, and which metrics, "
        "processes, threads, marks, labels and notes it holds. With no file, the newest in this folder is read.",
    .options = {FORMAT_OPTIONS, LIMIT_OPTIONS},
    .examples = EXAMPLES,
    .run = run,
};
