/* All that one command has to say, and the renderers that print it. Their callers check the stream for errors. */
#pragma once

#include <stdio.h>

#include "views/screen.h"
#include "views/table.h"

struct document_fact {
    const char *key;   /* NULL to leave it out of JSON and CSV */
    const char *title; /* NULL to leave it out of text */
    struct cell cell;
};

enum { DOCUMENT_MAX_TABLES = 8 };

/* A zeroed one is empty. Its texts are borrowed, or are in its arena. */
struct document {
    const char *heading; /* for text; may be NULL */
    VEC(struct document_fact) facts;
    VEC(const char *) warnings;
    struct table tables[DOCUMENT_MAX_TABLES];
    size_t table_count;
    struct arena arena;
};

void document_deinit(struct document *document);
struct table *document_add_table(struct document *document, const char *name, const struct table_column *columns,
                                 size_t limit);
/* A copy that lives as long as the document. NULL gives NULL. */
const char *document_keep(struct document *document, const char *text);

enum output_format { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV };

void render_text(FILE *out, const struct document *document, const struct screen *screen);
/* One object: the facts, "warnings", and an array of objects for each table. It is all ASCII. */
void render_json(FILE *out, const struct document *document, bool on_one_line);
/* A document with one table gives just that. Any other gives a record "table,row,key,value" for each fact and cell.
 * Warnings are left to the caller. */
void render_csv(FILE *out, const struct document *document);

/* For a table that is too long to be held. The document has just that table, with no rows. CSV starts by rendering it.
 */
void render_json_start(FILE *out, const struct document *document);
void render_json_row(FILE *out, const struct table *table, const struct cell *cells, bool is_first);
void render_json_end(FILE *out);
void render_csv_row(FILE *out, const struct table *table, const struct cell *cells);
