#include "cli/analysis.h"
#include "cli/commands.h"
#include "record/checkup.h"
#include "views/printer.h"

static void print_text(const struct checkup *checkup, const struct screen *screen)
{
    enum { VERDICT_WIDTH = 5, GAP = 2, MIN_DETAIL_WIDTH = 24 };
    size_t indent = 0;
    vec_for(finding, &checkup->findings)
        indent = MAX(indent, VERDICT_WIDTH + strlen(finding->feature) + GAP);
    bool is_narrow = screen->width < indent + MIN_DETAIL_WIDTH;
    indent = is_narrow ? VERDICT_WIDTH : indent;

    SCOPED(printer_deinit) struct printer printer = {stdout, screen};
    vec_for(finding, &checkup->findings) {
        const char *verdict = finding->works ? "yes" : "no";
        printer_write(&printer, finding->works ? INK_PLAIN : INK_YELLOW, text_bytes(verdict));
        printer.owed_spaces = VERDICT_WIDTH - strlen(verdict);
        printer_write(&printer, INK_BOLD, text_bytes(finding->feature));
        if (is_narrow)
            printer_end_line(&printer);
        printer.owed_spaces = is_narrow ? indent : indent - VERDICT_WIDTH - strlen(finding->feature);
        printer_paragraph(&printer, INK_PLAIN, indent, finding->detail);
        if (finding->remedy) {
            printer.owed_spaces = indent;
            printer_paragraph(&printer, INK_YELLOW, indent, finding->remedy);
        }
    }
    printer_end_line(&printer);
    printer_paragraph(&printer, checkup->can_record ? INK_BOLD : INK_RED, 0,
                      checkup->can_record ? "sonde record works here." : "sonde record does not work here.");
}

static void print_data(const struct checkup *checkup, const struct presentation *presentation)
{
    static const struct table_column COLUMNS[] = {{"feature"}, {"works"}, {"detail"}, {"remedy"}, {0}};
    SCOPED(document_deinit) struct document document = {0};
    vec_push(&document.facts, (struct document_fact){"can_record", NULL, truth_cell(checkup->can_record)});
    struct table *table = document_add_table(&document, "checks", COLUMNS, UNLIMITED);
    vec_for(finding, &checkup->findings)
        table_add_row(table, (struct cell[]){text_cell(finding->feature), truth_cell(finding->works),
                                             text_cell(finding->detail), optional_text_cell(finding->remedy)});
    presentation_print(presentation, &document);
}

static int run(const struct arguments *arguments)
{
    if (arguments->operands.count)
        return command_fail_usage(arguments, error_create("doctor takes no file or command"));
    struct presentation presentation;
    struct error *err = presentation_from_arguments(arguments, &presentation);
    if (err)
        return command_fail_usage(arguments, err);
    SCOPED(checkup_deinit) struct checkup checkup;
    checkup_run(&checkup);
    if (presentation.format == FORMAT_TEXT)
        print_text(&checkup, &presentation.screen);
    else
        print_data(&checkup, &presentation);
    return checkup.can_record ? EXIT_OK : EXIT_FAILED;
}

static const struct example EXAMPLES[] = {
    {"sonde doctor", "See what works here, and how to get the rest."},
    {"sonde doctor --format json", "The same, for a script."},
    {0},
};

const struct command DOCTOR_COMMAND = {
    .name = "doctor",
    .summary = "Check what works on this machine",
    .usage = "[OPTION]...",
    .description = "Tries each feature that recording uses, as this user on this machine, and tells how to get those "
                   "that are missing. It changes nothing. The exit status is 1 if nothing can be recorded.",
    .options = {FORMAT_OPTIONS},
    .examples = EXAMPLES,
    .run = run,
};
