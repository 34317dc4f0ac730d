#include "record/watch.h"

#include <errno.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/message.h"
#include "cli/probing.h"
#include "cli/redraw.h"
#include "cli/watch_table.h"

#define DEFAULT_INTERVAL (500 * MILLISECOND)
#define MIN_INTERVAL MILLISECOND

static const struct option_spec OPTIONS[] = {
    {"calls", 0, "PATTERN", "Time these functions. The default is '*': all of the main program's."},
    {"count", 0, "PATTERN", "Only count their entries, which costs far less."},
    {"cpu-time", 0, NULL, "Time them on the CPU too, which adds two system calls to each call."},
    {"allow-traps", 0, NULL, "Use breakpoints where no jump fits. They kill a thread that blocks SIGTRAP."},
    {"pid", 'p', "PID", "Attach to a running process, or to several: 12,34."},
    {"descendants", 0, NULL, "With -p, also attach to the descendants that run already."},
    {"duration", 0, "SECONDS", "Take the probes out after this long; the target runs on."},
    {"interval", 0, "SECONDS", "Take a reading this often (default 0.5)."},
    {"report-to", 0, "FILE", "Write the readings to FILE. Otherwise they go to stdout with -p, and else to stderr."},
    {0},
};

static const struct example EXAMPLES[] = {
    {"sonde watch --calls 'handle_*' --calls fsync -p 4121", "See what a running server's handlers take."},
    {"sonde watch --calls step --cpu-time -- ./simulate", "Tell the time that a function computes from that it waits."},
    {"sonde watch --calls query --format json -p 4121 | jq .rows", "One line of JSON for each reading."},
    {0},
};

static struct error *read_options(const struct arguments *arguments, struct watch_options *options)
{
    options->command = arguments->operands.count ? arguments->operands.items : NULL;
    options->with_descendants = arguments_get(arguments, "descendants");
    options->times_cpu = arguments_get(arguments, "cpu-time");
    options->control_fd = options->command ? -1 : STDIN_FILENO;
    TRY(arguments_get_seconds(arguments, "duration", &options->duration));
    TRY(arguments_get_seconds(arguments, "interval", &options->interval));
    TRY(pids_from_arguments(arguments, &options->pids));
    TRY(probing_from_arguments(arguments, PROBE_TIME, &options->probing));
    if (!options->probing.requests.count)
        vec_push(&options->probing.requests, (struct probe_request){xstrdup("*"), PROBE_TIME});
    if (options->duration == 0 || options->interval < MIN_INTERVAL)
        return error_create("--duration must be more than 0, and --interval at least 0.001 seconds");
    if (!options->command == !options->pids.count)
        return error_create("give either a command or -p PID");
    return options->with_descendants && options->command ? error_create("--descendants needs -p") : NULL;
}

static int watch(const struct arguments *arguments, const struct watch_options *options, struct watch_table *table)
{
    const char *path = arguments_get(arguments, "report-to");
    FILE *out = path ? fopen(path, "we") : options->command ? stderr : stdout;
    if (!out)
        return command_fail(arguments, error_from_errno(errno, "cannot write to %s", path));
    table->presentation.out = out;
    table->shows_cpu = options->times_cpu;
    /* A command's own output must not be drawn over. */
    table->is_in_place =
        table->presentation.format == FORMAT_TEXT && out != stderr && screen_of(fileno(out)).can_redraw;
    if (table->is_in_place)
        redraw_begin(out);

    int status;
    struct error *err = watch_run(options, &status);
    /* Whoever was reading has seen enough. */
    if (err && error_code(err) == EPIPE && !options->command) {
        error_destroy(TAKE(err));
        clearerr(out);
        status = EXIT_OK;
    }
    if (err)
        message_error(err);
    if (path)
        fclose(out);
    return status < 0 ? EXIT_OWN_FAILURE : status;
}

static int run(const struct arguments *arguments)
{
    SCOPED(watch_table_deinit) struct watch_table table = {0};
    struct watch_options options = {.interval = DEFAULT_INTERVAL,
                                    .duration = TIME_NEVER,
                                    .context = &table,
                                    .on_reading = watch_table_print,
                                    .tell = message_error};
    struct error *err = read_options(arguments, &options);
    if (!err)
        err = presentation_from_arguments(arguments, &table.presentation);
    int status = err ? command_fail_usage(arguments, err) : watch(arguments, &options, &table);
    vec_deinit(&options.pids);
    probing_deinit(&options.probing);
    return status;
}

const struct command WATCH_COMMAND = {
    .name = "watch",
    .summary = "Show live how often functions are called and how long they take",
    .usage = "[OPTION]... ([--] COMMAND [ARGUMENT]... | -p PID)",
    .description = "Puts timers on functions of an unmodified program, and shows them twice a second without stopping "
                   "it. Wall and CPU are shares of the time since the reading before, summed over threads; recursion "
                   "counts once. With -p, a line +PATTERN or -PATTERN on stdin adds probes or takes them out, and "
                   "Ctrl-C leaves the program as it was.",
    .options = {OPTIONS, FORMAT_OPTIONS, LIMIT_OPTIONS},
    .examples = EXAMPLES,
    .runs_target = true,
    .run = run,
};
