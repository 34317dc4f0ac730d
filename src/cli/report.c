#include "cli/analysis.h"
#include "cli/commands.h"
#include "views/view.h"

/* The heading, a blank line, the titles, two notes and the next prompt. */
enum { LINES_AROUND_ROWS = 6, MIN_ROWS = 10 };

static struct error *choose_view(const struct arguments *arguments, const struct view **view)
{
    const char *name = arguments_get(arguments, "view");
    bool has_function = arguments_get(arguments, "function");
    if (!name)
        name = has_function ? "callers" : "functions";
    TRY(view_find(name, view));
    if ((*view)->needs_function && !has_function)
        return error_create("the view '%s' needs --function NAME", name);
    if (!(*view)->needs_function && has_function)
        return error_advise(error_create("the view '%s' takes no --function", name),
                            "--focus FUNCTION narrows any view to the stacks that pass through a function.");
    return NULL;
}

static size_t rows_on_screen(const struct screen *screen, const struct profile *profile)
{
    size_t taken = LINES_AROUND_ROWS;
    vec_for(warning, &profile->warnings)
        taken += 1 + (sizeof "Warning: " + strlen(*warning)) / screen->width;
    return MAX(screen->height, taken + MIN_ROWS) - taken;
}

static struct error *report(const struct arguments *arguments, const struct view *view, const struct query *query,
                            const struct presentation *presentation)
{
    SCOPED(inputs_deinit) struct inputs inputs = {0};
    TRY(inputs_from_arguments(arguments, &inputs));
    SCOPED(profile_release) struct profile *profile = NULL;
    TRY(profile_load(inputs.paths, inputs.count, query, &profile));

    struct view_request request = {
        .profile = profile,
        .limit = presentation_limit(presentation, rows_on_screen(&presentation->screen, profile)),
        .function = arguments_get(arguments, "function"),
        .screen = presentation->format == FORMAT_TEXT ? &presentation->screen : NULL,
    };
    SCOPED(document_deinit) struct document document = {0};
    TRY(view_build(view, &request, &document));
    presentation_print(presentation, &document);
    return NULL;
}

static int run(const struct arguments *arguments)
{
    const struct view *view = NULL;
    struct presentation presentation;
    SCOPED(query_deinit) struct query query = {0};
    struct error *err = choose_view(arguments, &view);
    if (err || (err = presentation_from_arguments(arguments, &presentation)) ||
        (err = query_from_arguments(arguments, &query)))
        return command_fail_usage(arguments, err);
    query.detail = view->detail;
    err = report(arguments, view, &query, &presentation);
    return err ? command_fail(arguments, err) : EXIT_OK;
}

static const struct option_spec OPTIONS[] = {
    {"view", 0, "VIEW", "functions (the default), tree, callers, objects, threads or processes."},
    {"function", 0, "NAME", "The function whose callers and callees are shown. Implies --view callers."},
    {0},
};

static const struct example EXAMPLES[] = {
    {"sonde report", "The costliest functions of the newest recording."},
    {"sonde report --view tree --focus parse", "The call paths that pass through parse."},
    {"sonde report --function malloc", "Who calls malloc, and what it calls."},
    {"sonde report --process cc1plus --time 1:2 --hide libc",
     "One second of one program, with libc charged to its callers."},
    {"sonde report a.sonde b.sonde --format json", "Two recordings added up, for a script."},
    {0},
};

const struct command REPORT_COMMAND = {
    .name = "report",
    .summary = "Show where the time went",
    .usage = "[FILE...] [OPTION]...",
    .description = "Shows a metric by function, call path, object, thread or process. Self is the cost of a function's "
                   "own code, and total adds that of all that it calls. Several files are added up; with none, the "
                   "newest in this folder is read.",
    .options = {OPTIONS, OUTPUT_OPTIONS, QUERY_OPTIONS},
    .examples = EXAMPLES,
    .run = run,
};
