#include "experiment/archive.h"

#include "cli/analysis.h"
#include "cli/commands.h"
#include "cli/message.h"
#include "query/archiver.h"
#include "views/additions.h"
#include "views/format.h"

static struct error *add_files(struct experiment *experiment, bool with_sources)
{
    struct archive_result result;
    struct error *err = archiver_run(experiment, with_sources, &result);
    vec_for(warning, &experiment->warnings)
        message_say("warning: %s", *warning);
    if (err)
        return err;
    const size_t *added = result.added;
    if (added[FILE_BINARY] + added[FILE_DEBUG] + added[FILE_SOURCE])
        message_say("added %s to %s (binaries: %zu, debug files: %zu, sources: %zu)",
                    format_amount(result.added_bytes, "bytes").text, experiment->path, added[FILE_BINARY],
                    added[FILE_DEBUG], added[FILE_SOURCE]);
    else
        message_say("nothing to add to %s (files archived: %zu)", experiment->path, experiment->files.count);
    return NULL;
}

/* One file that fails does not hold back the others. */
static struct error *extract_files(const struct experiment *experiment, const char *folder)
{
    if (!experiment->files.count)
        return error_advise(error_create("%s has no archived files", experiment->path),
                            "Add them where it was recorded, with: sonde archive FILE");
    size_t failures = 0;
    vec_for(file, &experiment->files) {
        SCOPED_FREE char *path = NULL;
        struct error *err = archive_extract(experiment, file, folder, &path);
        failures += err != NULL;
        if (err)
            message_error(err);
    }
    if (failures)
        return error_create("%zu of %zu files could not be extracted", failures, experiment->files.count);
    message_say("extracted %zu files below %s", experiment->files.count, folder);
    return NULL;
}

static struct error *check_usage(const struct arguments *arguments)
{
    const char *folder = arguments_get(arguments, "extract");
    bool lists = arguments_get(arguments, "list");
    if (arguments->operands.count > 1)
        return error_create("archive works on one file at a time");
    if (lists + (folder != NULL) + (arguments_get(arguments, "no-sources") != NULL) > 1)
        return error_create("--list, --extract and --no-sources do not go together");
    if (!lists && arguments_get(arguments, "format"))
        return error_create("--format goes only with --list");
    return folder && !*folder ? error_create("--extract needs the name of a folder") : NULL;
}

static int run(const struct arguments *arguments)
{
    struct presentation presentation;
    struct error *err = check_usage(arguments);
    if (err || (err = presentation_from_arguments(arguments, &presentation)))
        return command_fail_usage(arguments, err);

    SCOPED(experiment_release) struct experiment *experiment = NULL;
    err = open_one(arguments->operands.items[0], &experiment);
    if (err)
        return command_fail(arguments, err);
    if (arguments_get(arguments, "list"))
        presentation_list(&presentation, experiment, add_archive_table, "archived files");
    else if (arguments_get(arguments, "extract"))
        err = extract_files(experiment, arguments_get(arguments, "extract"));
    else
        err = add_files(experiment, !arguments_get(arguments, "no-sources"));
    return err ? command_fail(arguments, err) : EXIT_OK;
}

static const struct option_spec OPTIONS[] = {
    {"no-sources", 0, NULL, "Leave the source files out."},
    {"list", 0, NULL, "List the archived files, and add none."},
    {"extract", 0, "FOLDER", "Write the archived files below FOLDER, each at its own path, and add none."},
    {0},
};

static const struct example EXAMPLES[] = {
    {"sonde archive", "Make the newest recording independent of this machine."},
    {"sonde archive app.1.sonde --list", "See what it holds."},
    {"sonde archive app.1.sonde --extract root", "Get the files back, for a debugger's sysroot."},
    {0},
};

const struct command ARCHIVE_COMMAND = {
    .name = "archive",
    .summary = "Keep binaries and sources in a recording",
    .usage = "[FILE] [OPTION]...",
    .description = "Copies into a recording the binaries that its stacks pass through, their debug files and the "
                   "source files seen. A binary that is no longer the recorded build is left out, with a warning, and "
                   "nothing is added twice. The file may still be being recorded; with none, the newest in this folder "
                   "is used.",
    .options = {OPTIONS, FORMAT_OPTIONS},
    .examples = EXAMPLES,
    .run = run,
};
