#include "cli/command.h"

#include <errno.h>

#include "base/clock.h"
#include "cli/message.h"

static const struct option_spec HELP = {"help", 'h'};

/* By `letter`, or if that is 0 by the first `length` characters of `name`. */
static bool option_matches(const struct option_spec *spec, char letter, const char *name, size_t length)
{
    return letter ? spec->letter == letter : strlen(spec->name) == length && memcmp(spec->name, name, length) == 0;
}

static const struct option_spec *find_option(const struct command *command, char letter, const char *name,
                                             size_t length)
{
    for (size_t list = 0; list < COMMAND_MAX_OPTION_LISTS; list++)
        for (const struct option_spec *spec = command->options[list]; spec && spec->name; spec++)
            if (option_matches(spec, letter, name, length))
                return spec;
    return option_matches(&HELP, letter, name, length) ? &HELP : NULL;
}

/* Takes the option at `*word`, and moves on to its value if that is the next word. */
static struct error *parse_option(struct arguments *arguments, char ***word)
{
    const char *text = **word;
    bool is_long = text[1] == '-';
    size_t length = is_long ? strcspn(text, "=") : 2;
    const struct option_spec *spec =
        find_option(arguments->command, (char)(is_long ? '\0' : text[1]), text + 2, length - 2);
    if (!spec)
        return error_create("unknown option '%.*s'", (int)length, text);

    const char *value = text[length] ? text + length + is_long : NULL;
    if (value && !spec->value)
        return error_create("--%s takes no value", spec->name);
    if (!value && spec->value && !option_may_lack_value(spec)) {
        value = *++*word;
        if (!value)
            return error_create("%s needs a value: %s", text, spec->value);
    }
    arguments->wants_help |= spec == &HELP;
    vec_push(&arguments->options, (struct given_option){spec, value ? value : ""});
    return NULL;
}

struct error *arguments_parse(struct arguments *arguments, const struct command *command, char **command_line)
{
    *arguments = (struct arguments){.command = command, .command_line = command_line};
    bool options_ended = false;
    for (char **word = command_line + 2; *word; word++) {
        if (options_ended || (*word)[0] != '-' || (*word)[1] == '\0') {
            vec_push(&arguments->operands, *word);
            options_ended |= command->runs_target;
        } else if (strcmp(*word, "--") == 0) {
            options_ended = true;
        } else {
            TRY(parse_option(arguments, &word));
        }
    }
    vec_push(&arguments->operands, NULL);
    arguments->operands.count--;
    return NULL;
}

void arguments_deinit(struct arguments *arguments)
{
    vec_deinit(&arguments->options);
    vec_deinit(&arguments->operands);
}

const char *arguments_get(const struct arguments *arguments, const char *name)
{
    const char *value = NULL;
    vec_for(option, &arguments->options)
        if (strcmp(option->spec->name, name) == 0)
            value = option->value;
    return value;
}

struct error *arguments_get_integer(const struct arguments *arguments, const char *name, long low, long high,
                                    long *number)
{
    const char *text = arguments_get(arguments, name);
    if (!text)
        return NULL;
    char *end;
    errno = 0;
    long value = strtol(text, &end, 10);
    if (end == text || *end || errno || value < low || value > high)
        return error_create("--%s takes a whole number from %ld to %ld, not '%s'", name, low, high, text);
    *number = value;
    return NULL;
}

bool parse_time(const char *text, uint64_t *time)
{
    static const struct {
        const char *suffix;
        uint64_t length;
    } UNITS[] = {{"", SECOND}, {"s", SECOND},      {"ms", MILLISECOND}, {"us", MICROSECOND},
                 {"ns", 1},    {"m", 60 * SECOND}, {"h", 3600 * SECOND}};
    char *end;
    double number = strtod(text, &end);
    for (size_t i = 0; i < COUNT_OF(UNITS) && end != text; i++) {
        double value = number * (double)UNITS[i].length;
        if (strcmp(end, UNITS[i].suffix) == 0 && value >= 0 && value < (double)INT64_MAX) {
            *time = (uint64_t)(value + 0.5); /* NOLINT(bugprone-incorrect-roundings): it is not negative */
            return true;
        }
    }
    return false;
}

struct error *arguments_get_seconds(const struct arguments *arguments, const char *name, uint64_t *time)
{
    const char *text = arguments_get(arguments, name);
    if (text && (!parse_time(text, time) || *time == 0))
        return error_create("--%s takes a time above 0, such as 1.5 or 200ms, not '%s'", name, text);
    return NULL;
}

int command_fail(const struct arguments *arguments, struct error *err)
{
    message_error(err);
    return arguments->command->runs_target ? EXIT_OWN_FAILURE : EXIT_FAILED;
}

int command_fail_usage(const struct arguments *arguments, struct error *err)
{
    if (!error_advice(err))
        err = error_advise(err, "See: sonde %s --help", arguments->command->name);
    message_error(err);
    return arguments->command->runs_target ? EXIT_OWN_FAILURE : EXIT_USAGE;
}
