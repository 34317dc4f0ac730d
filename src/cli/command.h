/* A subcommand: the table that both its parser and its help come from, and the function that runs it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/error.h"
#include "util/vec.h"

enum exit_status {
    EXIT_OK = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    /* A command that runs a target leaves the low numbers to it. */
    EXIT_OWN_FAILURE = 125,
};

/* A list of these ends with one that has no name. */
struct option_spec {
    const char *name;  /* without the dashes */
    char letter;       /* or 0 */
    const char *value; /* what help calls its value; NULL for a switch */
    const char *help;
};

/* Its value is then written as "[=VALUE]", and can only be given after an equals sign. */
static inline bool option_may_lack_value(const struct option_spec *spec)
{
    return spec->value && spec->value[0] == '[';
}

/* A list of these ends with one that has no command line. */
struct example {
    const char *command_line;
    const char *purpose;
};

struct arguments;

enum { COMMAND_MAX_OPTION_LISTS = 4 };

struct command {
    const char *name;
    const char *summary;
    const char *usage; /* what follows the name */
    const char *description;
    const struct option_spec *options[COMMAND_MAX_OPTION_LISTS];
    const struct example *examples;
    /* Its first operand ends the options, and its own failures give EXIT_OWN_FAILURE. */
    bool runs_target;
    int (*run)(const struct arguments *arguments);
};

struct given_option {
    const struct option_spec *spec;
    const char *value; /* "" for a switch */
};

struct arguments {
    const struct command *command;
    char **command_line; /* all of sonde's arguments, ended by NULL */
    VEC(struct given_option) options;
    VEC(char *) operands; /* followed by a NULL that is not counted */
    bool wants_help;
};

/* `command_line` is sonde's argv, with the command's name at index 1. Names are never abbreviated, so that a new option
 * cannot break a script. */
MUST_USE struct error *arguments_parse(struct arguments *arguments, const struct command *command, char **command_line);
void arguments_deinit(struct arguments *arguments);

/* The value that the option was last given, or NULL. */
const char *arguments_get(const struct arguments *arguments, const char *name);
/* These leave the result alone if the option is absent. */
MUST_USE struct error *arguments_get_integer(const struct arguments *arguments, const char *name, long low, long high,
                                             long *number);
MUST_USE struct error *arguments_get_seconds(const struct arguments *arguments, const char *name, uint64_t *time);
/* Reads a time such as "1.5" (seconds), "200ms", "50us" or "2m". */
bool parse_time(const char *text, uint64_t *time);

/* Each prints the error on stderr, frees it, and returns the exit status that is due. */
int command_fail(const struct arguments *arguments, struct error *err);
int command_fail_usage(const struct arguments *arguments, struct error *err);
