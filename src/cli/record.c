#include "record/record.h"

#include "cli/commands.h"
#include "cli/message.h"
#include "os/file.h"

enum { DEFAULT_FREQUENCY = 1000, MAX_FREQUENCY = 50000 };

static const struct option_spec OPTIONS[] = {
    {"output", 'o', "FILE", "Write to FILE, not to PROGRAM.N.sonde with the first free N."},
    {"frequency", 'F', "HZ", "Take HZ samples per second of CPU time (default 1000)."},
    {"wait-all", 0, NULL, "Go on until every descendant has exited too."},
    {0},
};

static const struct example EXAMPLES[] = {
    {"sonde record -- g++ -O2 -c big.cpp", "Profile the compiler, and every program that it starts."},
    {"sonde record -F 10000 -o short.sonde ./app --once", "Sample a short run more often."},
    {"sonde record --wait-all -- ./start-daemon", "Follow a program that leaves its work to a daemon."},
    {0},
};

static struct error *read_options(const struct arguments *arguments, struct record_options *options)
{
    if (arguments->operands.count == 0)
        return error_create("no command to record");
    long frequency = DEFAULT_FREQUENCY;
    TRY(arguments_get_integer(arguments, "frequency", 1, MAX_FREQUENCY, &frequency));
    *options = (struct record_options){
        .output = arguments_get(arguments, "output"),
        .command = arguments->operands.items,
        .command_line = arguments->command_line,
        .frequency = (uint32_t)frequency,
        .wait_all = arguments_get(arguments, "wait-all"),
        .tell = message_error,
    };
    return NULL;
}

static int run(const struct arguments *arguments)
{
    struct record_options options;
    struct error *err = read_options(arguments, &options);
    if (err)
        return command_fail_usage(arguments, err);

    struct record_result result;
    err = record_run(&options, &result);
    SCOPED_FREE char *path = result.path;
    if (err)
        message_error(err);
    return result.exit_status < 0 ? EXIT_OWN_FAILURE : result.exit_status;
}

const struct command RECORD_COMMAND = {
    .name = "record",
    .summary = "Run a program and record where its time goes",
    .usage = "[OPTION]... [--] COMMAND [ARGUMENT]...",
    .description = "Runs COMMAND, samples the stacks of all its threads and descendants into an experiment file, and "
                   "prints a summary on stderr. The exit status is that of COMMAND: 128 + N if signal N killed it, 126 "
                   "or 127 if it cannot be run, and 125 if sonde itself failed.",
    .options = {OPTIONS},
    .examples = EXAMPLES,
    .runs_target = true,
    .run = run,
};
