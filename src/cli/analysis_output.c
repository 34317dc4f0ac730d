#include <unistd.h>

#include "cli/analysis.h"
#include "cli/message.h"

const struct option_spec FORMAT_OPTIONS[] = {
    {"format", 0, "FORMAT", "text (the default), json or csv."},
    {0},
};

const struct option_spec LIMIT_OPTIONS[] = {
    {"limit", 0, "N", "Show at most N rows, or all if N is 0. Otherwise text shows one screen, and JSON and CSV all."},
    {0},
};

static struct error *parse_format(const char *name, enum output_format *format)
{
    static const char *const NAMES[] = {[FORMAT_TEXT] = "text", [FORMAT_JSON] = "json", [FORMAT_CSV] = "csv"};
    for (enum output_format i = 0; i < COUNT_OF(NAMES); i++) {
        if (strcmp(name, NAMES[i]) == 0) {
            *format = i;
            return NULL;
        }
    }
    return error_advise(error_create("unknown format '%s'", name), "The formats are: text, json, csv.");
}

struct error *presentation_from_arguments(const struct arguments *arguments, struct presentation *presentation)
{
    *presentation = (struct presentation){FORMAT_TEXT, screen_of(STDOUT_FILENO), .out = stdout};
    long limit = -1;
    TRY(arguments_get_integer(arguments, "limit", 0, INT32_MAX, &limit));
    if (limit >= 0)
        presentation->limit = limit ? (size_t)limit : UNLIMITED;
    const char *format = arguments_get(arguments, "format");
    return format ? parse_format(format, &presentation->format) : NULL;
}

size_t presentation_limit(const struct presentation *presentation, size_t screenful)
{
    if (presentation->limit)
        return presentation->limit;
    return presentation->format == FORMAT_TEXT ? screenful : UNLIMITED;
}

void presentation_print(const struct presentation *presentation, const struct document *document)
{
    switch (presentation->format) {
    case FORMAT_TEXT:
        render_text(presentation->out, document, &presentation->screen);
        break;
    case FORMAT_JSON:
        render_json(presentation->out, document, presentation->is_one_line);
        break;
    case FORMAT_CSV:
        vec_for(warning, &document->warnings)
            message_say("warning: %s", *warning);
        render_csv(presentation->out, document);
        break;
    }
}

void presentation_list(const struct presentation *presentation, const struct experiment *experiment,
                       void (*add_table)(const struct experiment *, size_t, struct document *), const char *things)
{
    SCOPED(document_deinit) struct document document = {0};
    vec_for(warning, &experiment->warnings)
        if (experiment->damage_offset)
            vec_push(&document.warnings, *warning);
    add_table(experiment, UNLIMITED, &document);
    SCOPED_FREE char *none = xformat("%s has no %s.", experiment->path, things);
    document.heading = table_row_count(&document.tables[0]) ? NULL : none;
    presentation_print(presentation, &document);
}
