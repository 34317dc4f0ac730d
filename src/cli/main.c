#include <errno.h>

#include "cli/commands.h"
#include "cli/help.h"
#include "cli/message.h"

static const struct command *const COMMANDS[] = {
    &RECORD_COMMAND, &WATCH_COMMAND, &REPORT_COMMAND,  &REPLAY_COMMAND, &INFO_COMMAND, &EXPORT_COMMAND,
    &NOTE_COMMAND,   &LABEL_COMMAND, &ARCHIVE_COMMAND, &DOCTOR_COMMAND, NULL,
};

static const struct command *find_command(const char *name)
{
    for (const struct command *const *command = COMMANDS; *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return *command;
    message_error(error_advise(error_create("unknown command '%s'", name), "See: sonde --help"));
    return NULL;
}

static int run_command(const struct command *command, char **argv)
{
    SCOPED(arguments_deinit) struct arguments arguments;
    struct error *err = arguments_parse(&arguments, command, argv);
    if (err)
        return command_fail_usage(&arguments, err);
    if (!arguments.wants_help)
        return command->run(&arguments);
    help_print_command(stdout, command);
    return EXIT_OK;
}

static int show_help(const char *topic)
{
    const struct command *command = topic ? find_command(topic) : NULL;
    if (command)
        help_print_command(stdout, command);
    else if (!topic)
        help_print_overview(stdout, COMMANDS);
    return topic && !command ? EXIT_USAGE : EXIT_OK;
}

static int run(int argc, char **argv)
{
    if (argc < 2) {
        help_print_overview(stderr, COMMANDS);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0)
        return show_help(argv[2]);
    if (strcmp(argv[1], "--version") == 0) {
        puts("sonde " SONDE_VERSION);
        return EXIT_OK;
    }
    const struct command *command = find_command(argv[1]);
    return command ? run_command(command, argv) : EXIT_USAGE;
}

int main(int argc, char **argv)
{
    int status = run(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_OK) {
        message_error(error_from_errno(errno, "cannot write the output"));
        return EXIT_FAILED;
    }
    return status;
}
