#include "views/replay.h"

#include "cli/analysis.h"
#include "cli/commands.h"
#include "cli/message.h"

/* The headings, the note and the next prompt. */
enum { LINES_AROUND_CALLS = 5, MIN_LINES = 10 };

static struct error *read_options(const struct arguments *arguments, struct replay_query *query)
{
    if (arguments->operands.count > 1)
        return error_create("replay shows one file at a time");
    long depth = INT32_MAX;
    TRY(arguments_get_integer(arguments, "depth", 1, INT32_MAX, &depth));
    query->max_depth = (size_t)depth;
    const char *min_time = arguments_get(arguments, "min-time");
    if (min_time && !parse_time(min_time, &query->min_time))
        return error_create("--min-time takes a time, such as 500ns, 20us, 5ms or 1s, not '%s'", min_time);
    return NULL;
}

static struct error *show(const char *path, struct replay_query query, const struct presentation *presentation)
{
    SCOPED(experiment_release) struct experiment *experiment = NULL;
    TRY(open_one(path, &experiment));
    SCOPED(replay_release) struct replay *replay = NULL;
    TRY(replay_create(experiment, query, &replay));
    vec_for(warning, &experiment->warnings)
        if (presentation->format == FORMAT_CSV)
            message_say("warning: %s", *warning);
    const struct screen *screen = &presentation->screen;
    size_t screenful = MAX(screen->height, LINES_AROUND_CALLS + MIN_LINES) - LINES_AROUND_CALLS;
    size_t limit = presentation_limit(presentation, screen->can_redraw ? screenful : UNLIMITED);
    return replay_print(replay, experiment,
                        (struct replay_output){presentation->out, presentation->format, screen, limit});
}

static int run(const struct arguments *arguments)
{
    SCOPED(query_deinit) struct query filtering = {0};
    struct replay_query query = {&filtering.filters};
    struct presentation presentation;
    struct error *err = read_options(arguments, &query);
    if (err || (err = query_from_arguments(arguments, &filtering)) ||
        (err = presentation_from_arguments(arguments, &presentation)))
        return command_fail_usage(arguments, err);
    err = show(arguments->operands.items[0], query, &presentation);
    return err ? command_fail(arguments, err) : EXIT_OK;
}

static const struct option_spec OPTIONS[] = {
    {"min-time", 0, "TIME", "Leave out calls that took less, such as 20us or 5ms."},
    {"depth", 0, "N", "Show N levels of calls."},
    {"limit", 0, "N", "Show at most N lines, or all if N is 0. Otherwise a terminal gets one screen, and a pipe all."},
    {0},
};

static const struct example EXAMPLES[] = {
    {"sonde replay | less", "Every traced call of the newest recording."},
    {"sonde replay --min-time 1ms --depth 3", "The slow calls of the outer three levels."},
    {"sonde replay --focus parse --time 1.2:1.3", "What parse did in a tenth of a second."},
    {0},
};

const struct command REPLAY_COMMAND = {
    .name = "replay",
    .summary = "Show traced calls in the order in which they were made",
    .usage = "[FILE] [OPTION]...",
    .description = "Shows the calls that sonde record --calls has traced, thread by thread, with their times and the "
                   "values that were captured. With no file, the newest in this folder is read.",
    .options = {OPTIONS, FORMAT_OPTIONS, FILTER_OPTIONS},
    .examples = EXAMPLES,
    .run = run,
};
