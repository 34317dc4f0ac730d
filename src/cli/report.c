#include "cli/commands.h"
#include "cli/follow.h"
#include "views/view.h"

/* The heading, a blank line, the titles, two notes and the next prompt. On a narrow screen, some wrap. */
enum { LINES_AROUND_ROWS = 6, NOTE_WIDTH = 78, MIN_ROWS = 10 };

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

static struct error *choose_order(const struct arguments *arguments, const struct view *view, bool *by_total)
{
    const char *order = arguments_get(arguments, "sort");
    *by_total = order ? strcmp(order, "total") == 0 : view->detail == PROFILE_CALLS;
    if (order && !*by_total && strcmp(order, "self") != 0)
        return error_create("--sort takes self or total, not '%s'", order);
    return order && !view->can_sort ? error_create("the view '%s' takes no --sort", view->name) : NULL;
}

/* `interval` stays 0 without --follow. */
static struct error *choose_interval(const struct arguments *arguments, enum output_format format, uint64_t *interval)
{
    if (!arguments_get(arguments, "follow"))
        return arguments_get(arguments, "interval") ? error_create("--interval goes only with --follow") : NULL;
    if (format == FORMAT_CSV)
        return error_advise(error_create("--follow does not go with CSV, which holds one table"),
                            "With --format json, each refresh is one line.");
    *interval = SECOND;
    return arguments_get_seconds(arguments, "interval", interval);
}

static size_t rows_on_screen(const struct screen *screen, const struct profile *profile)
{
    size_t taken = LINES_AROUND_ROWS + (screen->width < NOTE_WIDTH ? 3 : 0) + (profile->calls.count ? 2 : 0);
    vec_for(warning, &profile->warnings)
        taken += 1 + (sizeof "Warning: " + strlen(*warning)) / screen->width;
    return MAX(screen->height, taken + MIN_ROWS) - taken;
}

struct report {
    struct inputs inputs;
    struct query query;
    const struct view *view;
    struct view_request request;
};

static void report_deinit(struct report *report)
{
    inputs_deinit(&report->inputs);
    query_deinit(&report->query);
}

static struct error *show(const struct presentation *presentation, void *context)
{
    const struct report *report = context;
    SCOPED(profile_release) struct profile *profile = NULL;
    TRY(profile_load(report->inputs.paths, report->inputs.count, &report->query, &profile));

    struct view_request request = report->request;
    request.profile = profile;
    request.limit = presentation_limit(presentation, rows_on_screen(&presentation->screen, profile));
    request.has_own_limit = presentation->limit;
    request.screen = presentation->format == FORMAT_TEXT ? &presentation->screen : NULL;
    SCOPED(document_deinit) struct document document = {0};
    TRY(view_build(report->view, &request, &document));
    presentation_print(presentation, &document);
    return NULL;
}

static struct error *read_options(const struct arguments *arguments, struct report *report)
{
    TRY(choose_view(arguments, &report->view));
    TRY(choose_order(arguments, report->view, &report->request.sorts_by_total));
    report->request.function = arguments_get(arguments, "function");
    report->query.detail = report->view->detail;
    return query_from_arguments(arguments, &report->query);
}

static int run(const struct arguments *arguments)
{
    SCOPED(report_deinit) struct report report = {0};
    struct presentation presentation;
    struct follower follower = {&report.inputs, &presentation, .show = show, .context = &report};
    struct error *err = read_options(arguments, &report);
    if (err || (err = presentation_from_arguments(arguments, &presentation)) ||
        (err = choose_interval(arguments, presentation.format, &follower.interval)))
        return command_fail_usage(arguments, err);
    err = inputs_from_arguments(arguments, &report.inputs);
    if (!err)
        err = follower.interval ? follow(&follower) : show(&presentation, &report);
    return err ? command_fail(arguments, err) : EXIT_OK;
}

static const struct option_spec OPTIONS[] = {
    {"view", 0, "VIEW",
     "functions (the default), tree, callers, objects, threads, processes, heap, leaks, locks, deadlocks, io, "
     "resources or calls."},
    {"function", 0, "NAME", "The function whose callers and callees are shown. Implies --view callers."},
    {"sort", 0, "ORDER",
     "Sort functions or objects by self (the default) or by total; calls by total (the default) or by self."},
    {"follow", 0, NULL, "Refresh the report until the recording ends."},
    {"interval", 0, "SECONDS", "The time between refreshes (default 1)."},
    {0},
};

static const struct example EXAMPLES[] = {
    {"sonde report", "The costliest functions of the newest recording."},
    {"sonde report --view tree --focus parse", "The call paths that pass through parse."},
    {"sonde report --function malloc", "Who calls malloc, and what it calls."},
    {"sonde report --process cc1plus --time 1:2 --hide libc",
     "One second of one program, with libc charged to its callers."},
    {"sonde report --follow --view threads", "Watch a recording that is under way."},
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
    .options = {OPTIONS, FORMAT_OPTIONS, LIMIT_OPTIONS, QUERY_OPTIONS},
    .examples = EXAMPLES,
    .run = run,
};
