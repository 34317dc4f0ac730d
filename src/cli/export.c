#include "export/export.h"

#include <errno.h>
#include <sys/stat.h>

#include "cli/analysis.h"
#include "cli/commands.h"
#include "cli/message.h"

/* By identity, so that no link or other spelling of the path gets through. */
static struct error *refuse_to_overwrite(const char *path, const struct inputs *inputs)
{
    struct stat output;
    if (stat(path, &output) != 0)
        return NULL;
    for (size_t i = 0; i < inputs->count; i++) {
        struct stat input;
        if (stat(inputs->paths[i], &input) == 0 && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
            return error_advise(error_create("will not write to %s: it is the recording that is being read", path),
                                "Give -o another name.");
    }
    return NULL;
}

static struct error *write_file(const char *path, const struct export_format *format, const struct profile *profile)
{
    FILE *out = fopen(path, "we");
    if (!out)
        return error_from_errno(errno, "cannot write %s", path);
    format->write(out, profile);
    int code = ferror(out) ? errno : 0;
    if (fclose(out) != 0)
        code = errno;
    return code ? error_from_errno(code, "cannot write %s", path) : NULL;
}

static struct error *export(const struct arguments *arguments, const struct export_format *format,
                            const struct query *query)
{
    const char *path = arguments_get(arguments, "output");
    bool is_to_file = path && strcmp(path, "-") != 0;
    SCOPED(inputs_deinit) struct inputs inputs = {0};
    TRY(inputs_from_arguments(arguments, &inputs));
    if (is_to_file)
        TRY(refuse_to_overwrite(path, &inputs));

    SCOPED(profile_release) struct profile *profile = NULL;
    TRY(profile_load(inputs.paths, inputs.count, query, &profile));
    vec_for(warning, &profile->warnings)
        message_say("warning: %s", *warning);
    if (is_to_file)
        return write_file(path, format, profile);
    format->write(stdout, profile);
    return NULL;
}

static int run(const struct arguments *arguments)
{
    const struct export_format *format = NULL;
    SCOPED(query_deinit) struct query query = {0};
    struct error *err = export_format_find(arguments_get(arguments, "format"), &format);
    if (err || (err = query_from_arguments(arguments, &query)))
        return command_fail_usage(arguments, err);
    err = export(arguments, format, &query);
    return err ? command_fail(arguments, err) : EXIT_OK;
}

static const struct option_spec OPTIONS[] = {
    {"format", 0, "FORMAT", "folded: a line \"outer;inner VALUE\" for each stack, as flame graph tools read."},
    {"output", 'o', "OUT", "Write to this file instead of stdout."},
    {0},
};

static const struct example EXAMPLES[] = {
    {"sonde export --format folded | flamegraph.pl >flame.svg", "Draw the newest recording as a flame graph."},
    {"sonde export app.1.sonde --format folded --thread 'worker*' -o workers.txt", "Save the stacks of some threads."},
    {0},
};

const struct command EXPORT_COMMAND = {
    .name = "export",
    .summary = "Write a profile in another tool's format",
    .usage = "[FILE...] --format FORMAT [OPTION]...",
    .description = "Writes one metric's stacks for other tools, in the metric's unit. Several files are added up; with "
                   "none, the newest in this folder is read.",
    .options = {OPTIONS, QUERY_OPTIONS},
    .examples = EXAMPLES,
    .run = run,
};
