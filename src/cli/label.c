#include "cli/analysis.h"
#include "cli/commands.h"
#include "cli/message.h"
#include "experiment/addition.h"
#include "query/labels.h"
#include "views/additions.h"

static struct error *check_usage(const struct subject *subject, const struct filters *filters, bool removes)
{
    bool defines = filters->has_time || filters->terms.count;
    if (subject->word_count > 1)
        return error_create("label takes one name, but '%s' is no recording", subject->words[0]);
    if (!subject->word_count)
        return defines || removes ? error_create("the label needs a name") : NULL;
    if (!*subject->words[0] || strchr(subject->words[0], ','))
        return error_create("a label's name must not be empty or hold a comma");
    if (defines == removes)
        return error_create("give either --remove, or some of --time, --thread and --process");
    return NULL;
}

static struct error *remove_label(const struct experiment *experiment, const char *name)
{
    if (!experiment_find_label(experiment, name))
        return error_create("%s has no label '%s'", experiment->path, name);
    TRY(experiment_remove_label(experiment, name));
    message_say("removed the label '%s' from %s", name, experiment->path);
    return NULL;
}

static struct error *set_label(const struct experiment *experiment, const char *name, const struct filters *filters)
{
    TRY(label_from_filters(experiment, name, filters));
    message_say("%s the label '%s' in %s", experiment_find_label(experiment, name) ? "replaced" : "made", name,
                experiment->path);
    return NULL;
}

static int run(const struct arguments *arguments)
{
    struct subject subject = subject_from_arguments(arguments);
    bool removes = arguments_get(arguments, "remove");
    struct presentation presentation;
    SCOPED(query_deinit) struct query query = {0};
    struct error *err = presentation_from_arguments(arguments, &presentation);
    if (err || (err = query_from_arguments(arguments, &query)) ||
        (err = check_usage(&subject, &query.filters, removes)))
        return command_fail_usage(arguments, err);

    SCOPED(experiment_release) struct experiment *experiment = NULL;
    err = open_one(subject.path, &experiment);
    if (err)
        return command_fail(arguments, err);
    if (!subject.word_count)
        presentation_list(&presentation, experiment, add_labels_table, "labels");
    else if (removes)
        err = remove_label(experiment, subject.words[0]);
    else
        err = set_label(experiment, subject.words[0], &query.filters);
    return err ? command_fail(arguments, err) : EXIT_OK;
}

static const struct option_spec OPTIONS[] = {
    {"time", 0, "FROM:TO", "This part of the run, such as 1.5:2, 200ms: or mark1:mark2."},
    {"thread", 0, "LIST", "These threads: TIDs, or names with wildcards."},
    {"process", 0, "LIST", "The threads of these processes: PIDs, or program names with wildcards."},
    {"remove", 0, NULL, "Remove the label."},
    {0},
};

static const struct example EXAMPLES[] = {
    {"sonde label startup --time :1.5", "Name the start of the newest recording."},
    {"sonde label app.1.sonde pool --thread 'worker*' --time mark1:", "Name some threads, from the first mark on."},
    {"sonde report --label startup", "Use a label."},
    {"sonde label", "List the labels."},
    {0},
};

const struct command LABEL_COMMAND = {
    .name = "label",
    .summary = "Name a time range or a set of threads",
    .usage = "[FILE] [NAME OPTION...]",
    .description = "Keeps a name for a part of a recording in its file, for the filter --label. A label of the same "
                   "name is replaced. With no name, lists the labels. The file may still be being recorded; with none, "
                   "the newest in this folder is used.",
    .options = {OPTIONS, FORMAT_OPTIONS},
    .examples = EXAMPLES,
    .run = run,
};
