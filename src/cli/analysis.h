/* What the commands that read experiments share: their files, their query and their output. */
#pragma once

#include "cli/command.h"
#include "query/profile.h"
#include "views/document.h"

/* --metric and the filters. */
extern const struct option_spec QUERY_OPTIONS[];
/* --format and --limit. */
extern const struct option_spec OUTPUT_OPTIONS[];

/* Its errors are of usage. The filters are to be released whether or not it fails. */
MUST_USE struct error *query_from_arguments(const struct arguments *arguments, struct query *query);
void query_deinit(struct query *query);

struct inputs {
    const char *const *paths;
    size_t count;
    char *newest;
};

/* The operands, or if there are none the newest experiment in the current folder. */
MUST_USE struct error *inputs_from_arguments(const struct arguments *arguments, struct inputs *inputs);
void inputs_deinit(struct inputs *inputs);

enum output_format { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV };

struct presentation {
    enum output_format format;
    struct screen screen;
    size_t limit; /* 0 if none was asked for */
};

/* Its errors are of usage. */
MUST_USE struct error *presentation_from_arguments(const struct arguments *arguments,
                                                   struct presentation *presentation);
/* How many rows to show, given how many would fill the screen. */
size_t presentation_limit(const struct presentation *presentation, size_t screenful);
/* To stdout. Warnings go to stderr if the format has no place for them. */
void presentation_print(const struct presentation *presentation, const struct document *document);
