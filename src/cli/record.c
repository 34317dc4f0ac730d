#include "record/record.h"

#include <errno.h>

#include "cli/commands.h"
#include "cli/message.h"
#include "cli/probing.h"
#include "record/engines.h"
#include "views/locks.h"
#include "views/summary.h"

enum { DEFAULT_FREQUENCY = 1000, MAX_FREQUENCY = 50000 };
#define DEFAULT_INTERVAL (500 * MILLISECOND)
#define MIN_INTERVAL (10 * MILLISECOND)

static const struct option_spec OPTIONS[] = {
    {"output", 'o', "FILE", "Write to FILE, not to PROGRAM.N.sonde with the first free N."},
    {"frequency", 'F', "HZ", "Take HZ samples per second of CPU time (default 1000)."},
    {"pid", 'p', "PID", "Attach to a running process, or to several: 12,34."},
    {"descendants", 0, NULL, "With -p, also attach to the descendants that run already."},
    {"all", 'a', NULL, "Record the whole machine, which needs privilege."},
    {"duration", 0, "SECONDS", "Stop recording after this long; the target runs on."},
    {"wait-all", 0, NULL, "Go on until every descendant has exited too."},
    {"paused", 0, NULL, "Start paused."},
    {"interval", 0, "SECONDS", "Sample memory, faults and I/O this often (default 0.5)."},
    {"engine", 0, "NAME", "Sample with perf or timer; auto (the default) takes perf where it is allowed."},
    {"calls", 0, "PATTERN", "Trace every entry and exit of these functions, such as 'parse*' or '*@libz'."},
    {"count", 0, "PATTERN", "Only count their entries, which costs far less."},
    {"values", 0, "SPEC",
     "Like --calls, with arguments and result: 'open(str,int)=int'. Types: int, long, ptr, str, _."},
    {"heap", 0, "[=all|sampled]", "Trace every allocation and free, or take byte-weighted samples of them."},
    {"locks", 0, NULL, "Trace waits on locks, who held them, and deadlocks."},
    {"io", 0, NULL, "Trace calls on files, pipes and sockets."},
    {"allow-traps", 0, NULL, "Use breakpoints where no jump fits. They kill a thread that blocks SIGTRAP."},
    {"no-cpu", 0, NULL, "Record only the probes, not CPU time and waiting."},
    {"quiet", 'q', NULL, "Print no summary."},
    {"report-to", 0, "FILE", "Write the summary to FILE, not to stderr."},
    {0},
};

static const struct example EXAMPLES[] = {
    {"sonde record -- g++ -O2 -c big.cpp", "Profile the compiler, and every program that it starts."},
    {"sonde record -p 4121 --duration 10", "Watch a running server for ten seconds."},
    {"sonde record -F 10000 -o short.sonde ./app --once", "Sample a short run more often."},
    {"sonde record --paused -- ./server", "Leave out the start-up; kill -USR1 on sonde resumes."},
    {"sonde record --calls 'parse*' --count malloc ./app", "Time some functions, and count the calls of another."},
    {"sudo sonde record -a --duration 5", "See what the whole machine is doing."},
    {0},
};

static struct error *read_target(const struct arguments *arguments, struct record_options *options)
{
    TRY(pids_from_arguments(arguments, &options->pids));
    options->command = arguments->operands.count ? arguments->operands.items : NULL;
    options->whole_machine = arguments_get(arguments, "all");
    options->with_descendants = arguments_get(arguments, "descendants");
    if (options->pids.count && options->whole_machine)
        return error_create("give either -p or -a");
    if (options->pids.count && options->command)
        return error_create("give either -p or a command; --duration limits the time");
    if (!options->pids.count && !options->command && !options->whole_machine)
        return error_create("nothing to record: give a command, -p PID or -a");
    return options->with_descendants && !options->pids.count ? error_create("--descendants needs -p") : NULL;
}

static void show_deadlock(const char *path, uint32_t number)
{
    struct error *err = deadlock_print(stderr, path, number);
    if (err)
        message_error(error_wrap(err, "cannot show the deadlock"));
}

static struct error *read_collectors(const struct arguments *arguments, struct collector_options *collecting)
{
    const char *heap = arguments_get(arguments, "heap");
    collecting->is_wanted[COLLECTOR_HEAP] = heap;
    collecting->is_wanted[COLLECTOR_LOCKS] = arguments_get(arguments, "locks");
    collecting->is_wanted[COLLECTOR_IO] = arguments_get(arguments, "io");
    collecting->show_deadlock = show_deadlock;
    collecting->samples_heap = heap && strcmp(heap, "sampled") == 0;
    if (heap && *heap && !collecting->samples_heap && strcmp(heap, "all") != 0)
        return error_create("--heap is all or sampled, not '%s'", heap);
    return NULL;
}

static struct error *read_options(const struct arguments *arguments, struct record_options *options)
{
    const char *engine = arguments_get(arguments, "engine");
    *options = (struct record_options){
        .output = arguments_get(arguments, "output"),
        .command_line = arguments->command_line,
        .engine = engine ? engine : "auto",
        .interval = DEFAULT_INTERVAL,
        .duration = TIME_NEVER,
        .starts_paused = arguments_get(arguments, "paused"),
        .wait_all = arguments_get(arguments, "wait-all"),
        .skips_cpu = arguments_get(arguments, "no-cpu"),
        .tell = message_error,
    };
    long frequency = DEFAULT_FREQUENCY;
    TRY(arguments_get_integer(arguments, "frequency", 1, MAX_FREQUENCY, &frequency));
    options->frequency = (uint32_t)frequency;
    TRY(engines_check_name(options->engine));
    TRY(arguments_get_seconds(arguments, "duration", &options->duration));
    TRY(arguments_get_seconds(arguments, "interval", &options->interval));
    const char *report_path = arguments_get(arguments, "report-to");
    if (options->output && strcmp(options->output, "-") == 0)
        return error_create("-o - is not possible, since stdout is the command's: for a pipe, write -o >(READER)");
    if (options->output && report_path && strcmp(options->output, report_path) == 0 &&
        strcmp(report_path, "/dev/null") != 0)
        return error_create("-o and --report-to name the same file");
    if (options->duration == 0)
        return error_create("--duration must be more than 0");
    if (options->interval < MIN_INTERVAL)
        return error_create("--interval must be at least 0.01 seconds");
    TRY(probing_from_arguments(arguments, PROBE_TRACE, &options->probing));
    TRY(read_collectors(arguments, &options->collecting));
    if (options->skips_cpu && !record_needs_probes(options))
        return error_create("--no-cpu leaves nothing to record: add --calls, --count, --heap, --locks or --io");
    if (record_needs_probes(options) && arguments_get(arguments, "all"))
        return error_create("probes go into a command or -p PID, not the whole machine");
    return read_target(arguments, options);
}

static struct error *sum_up(const struct record_options *options, const char *path, FILE *out)
{
    /* In one write, which is quicker, and which a descendant that runs on cannot break up. */
    static char pending[16 * KIB];
    setvbuf(out, pending, _IOFBF, sizeof pending);
    struct error *err = summary_print(out, path, options->whole_machine);
    if (fflush(out) != 0 && out != stderr && !err)
        err = error_from_errno(errno, "cannot write the summary");
    setvbuf(out, NULL, _IONBF, 0);
    return err;
}

static int record(const struct arguments *arguments, const struct record_options *options)
{
    const char *report_path = arguments_get(arguments, "report-to");
    FILE *out = report_path ? fopen(report_path, "we") : stderr;
    if (!out)
        return command_fail(arguments, error_from_errno(errno, "cannot write to %s", report_path));

    struct record_result result;
    struct error *err = record_run(options, &result);
    SCOPED_FREE char *path = result.path;
    if (result.can_be_summed_up && !arguments_get(arguments, "quiet"))
        err = sum_up(options, path, out);
    if (err)
        message_error(err);
    if (out != stderr)
        fclose(out);
    return result.exit_status < 0 ? EXIT_OWN_FAILURE : result.exit_status;
}

static int run(const struct arguments *arguments)
{
    struct record_options options;
    struct error *err = read_options(arguments, &options);
    int status = err ? command_fail_usage(arguments, err) : record(arguments, &options);
    vec_deinit(&options.pids);
    probing_deinit(&options.probing);
    return status;
}

const struct command RECORD_COMMAND = {
    .name = "record",
    .summary = "Record where a program's time goes, on the CPU and waiting",
    .usage = "[OPTION]... ([--] COMMAND [ARGUMENT]... | -p PID | -a)",
    .description = "Samples the stacks of all threads and descendants, running and waiting, into an experiment file, "
                   "and prints a summary on stderr. The exit status is that of COMMAND: 128 + N if signal N killed it, "
                   "126 or 127 if it cannot be run, and 125 if sonde itself failed. Signals to sonde control the "
                   "recording: USR1 pauses or resumes it, RTMIN+1 pauses, RTMIN+2 resumes, and USR2 sets a time mark.",
    .options = {OPTIONS},
    .examples = EXAMPLES,
    .runs_target = true,
    .run = run,
};
