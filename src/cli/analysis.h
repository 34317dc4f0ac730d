/* What the commands that read experiments share: their files, their query and their output. */
#pragma once

#include "cli/command.h"
#include "query/profile.h"
#include "views/document.h"

/* --metric, and after it the filters. */
extern const struct option_spec QUERY_OPTIONS[];
#define FILTER_OPTIONS (QUERY_OPTIONS + 1)
extern const struct option_spec FORMAT_OPTIONS[];
extern const struct option_spec LIMIT_OPTIONS[];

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

/* The operands of a command that takes [FILE] WORD... */
struct subject {
    const char *path; /* NULL unless the first operand is named or starts like a recording */
    char *const *words;
    size_t word_count;
};

struct subject subject_from_arguments(const struct arguments *arguments);
/* With no path, the newest experiment in the current folder. */
MUST_USE struct error *open_one(const char *path, struct experiment **experiment);

struct presentation {
    enum output_format format;
    struct screen screen;
    size_t limit;     /* 0 if none was asked for */
    FILE *out;        /* stdout */
    bool is_one_line; /* for JSON */
};

/* Its errors are of usage. */
MUST_USE struct error *presentation_from_arguments(const struct arguments *arguments,
                                                   struct presentation *presentation);
/* How many rows to show, given how many would fill the screen. */
size_t presentation_limit(const struct presentation *presentation, size_t screenful);
/* Warnings go to stderr if the format has no place for them. */
void presentation_print(const struct presentation *presentation, const struct document *document);
/* Prints the one table that `add_table` makes, in full. `things` are what text says that there are none of. */
void presentation_list(const struct presentation *presentation, const struct experiment *experiment,
                       void (*add_table)(const struct experiment *, size_t, struct document *), const char *things);
