#include "cli/help.h"

enum { PAGE_WIDTH = 80, OPTION_WIDTH = 27 };

/* Goes on from column `indent`, and keeps to it. A newline in the text starts a new line. */
static void print_wrapped(FILE *out, const char *text, int indent)
{
    int column = indent;
    while (*text) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > PAGE_WIDTH)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        column += fprintf(out, "%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        if (*text && *text++ == '\n')
            column = fprintf(out, "\n%*s", indent, "") - 1;
    }
    fputc('\n', out);
}

static void print_option(FILE *out, const struct option_spec *spec)
{
    int column = spec->letter ? fprintf(out, "  -%c, ", spec->letter) : fprintf(out, "      ");
    column +=
        fprintf(out, "--%s%s%s", spec->name, option_may_lack_value(spec) ? "" : " ", spec->value ? spec->value : "");
    if (column >= OPTION_WIDTH) {
        fputc('\n', out);
        column = 0;
    }
    fprintf(out, "%*s", OPTION_WIDTH - column, "");
    print_wrapped(out, spec->help, OPTION_WIDTH);
}

static void print_examples(FILE *out, const struct example *examples)
{
    fputs("\nExamples:\n", out);
    for (const struct example *example = examples; example->command_line; example++) {
        fprintf(out, "  %s\n      ", example->command_line);
        print_wrapped(out, example->purpose, 6);
    }
}

void help_print_overview(FILE *out, const struct command *const *commands)
{
    static const struct example EXAMPLES[] = {
        {"sonde record -- make -j4", "Profile a command and all that it starts."},
        {"sonde report --view tree", "Show the newest recording as a call tree."},
        {0},
    };
    fputs("sonde finds out why a program is slow, with no root, no rebuild and no hardware\ncounters.\n\n"
          "Usage: sonde COMMAND [OPTION]...\n       sonde --version\n\nCommands:\n",
          out);
    for (; *commands; commands++)
        fprintf(out, "  %-9s %s\n", (*commands)->name, (*commands)->summary);
    print_examples(out, EXAMPLES);
    fputs("\nsonde COMMAND --help tells more.\n", out);
}

void help_print_command(FILE *out, const struct command *command)
{
    fprintf(out, "Usage: sonde %s %s\n\n", command->name, command->usage);
    print_wrapped(out, command->description, 0);
    fputs("\nOptions:\n", out);
    for (size_t list = 0; list < COMMAND_MAX_OPTION_LISTS; list++)
        for (const struct option_spec *spec = command->options[list]; spec && spec->name; spec++)
            print_option(out, spec);
    print_option(out, &(struct option_spec){"help", 'h', NULL, "Show this help."});
    print_examples(out, command->examples);
}
