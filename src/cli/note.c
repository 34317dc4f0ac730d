#include "cli/analysis.h"
#include "cli/commands.h"
#include "cli/message.h"
#include "experiment/addition.h"
#include "views/additions.h"

static struct error *add_note(const struct experiment *experiment, const char *text)
{
    TRY(experiment_add_note(experiment, text));
    message_say("added a note to %s", experiment->path);
    return NULL;
}

static int run(const struct arguments *arguments)
{
    struct subject subject = subject_from_arguments(arguments);
    SCOPED(buffer_deinit) struct buffer text = {0};
    for (size_t i = 0; i < subject.word_count; i++)
        buffer_format(&text, "%s%s", i ? " " : "", subject.words[i]);
    struct presentation presentation;
    struct error *err = presentation_from_arguments(arguments, &presentation);
    if (err || (subject.word_count && !text.size))
        return command_fail_usage(arguments, err ? err : error_create("the note is empty"));

    SCOPED(experiment_release) struct experiment *experiment = NULL;
    err = open_one(subject.path, &experiment);
    if (!err && text.size)
        err = add_note(experiment, buffer_text(&text));
    else if (!err)
        presentation_list(&presentation, experiment, add_notes_table, "notes");
    return err ? command_fail(arguments, err) : EXIT_OK;
}

static const struct example EXAMPLES[] = {
    {"sonde note 'with the new allocator'", "Add a note to the newest recording."},
    {"sonde note app.1.sonde 'baseline, commit 3f2a9c1'", "Add one to this file."},
    {"sonde note app.1.sonde", "List its notes."},
    {0},
};

const struct command NOTE_COMMAND = {
    .name = "note",
    .summary = "Keep a remark in a recording",
    .usage = "[FILE] [TEXT...]",
    .description = "Adds TEXT to a recording, where sonde info shows it. With no text, lists the notes. The file may "
                   "still be being recorded; with none, the newest in this folder is used.",
    .options = {FORMAT_OPTIONS},
    .examples = EXAMPLES,
    .run = run,
};
