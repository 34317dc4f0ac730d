/* Prints lines of text that fit a screen. Set the first two fields, and zero the rest. */
#pragma once

#include <stdio.h>

#include "views/ruler.h"
#include "views/screen.h"
#include "views/table.h"

enum ink { INK_PLAIN, INK_BOLD, INK_FAINT, INK_RED, INK_YELLOW };

struct printer {
    FILE *out;
    const struct screen *screen;
    struct ruler ruler;
    size_t owed_spaces; /* printed only if something follows them on the line */
};

void printer_deinit(struct printer *printer);

/* `text` is already safe for a terminal. */
void printer_write(struct printer *printer, enum ink ink, struct bytes text);
void printer_end_line(struct printer *printer);
/* Prints any text as whole lines, broken between words. The printer stands at the column `indent`, and keeps to it. */
void printer_paragraph(struct printer *printer, enum ink ink, size_t indent, const char *text);

/* Replaces `out` with the cell's text in at most `width` columns. A function's name gives up its parameters, its
 * template arguments and its outer namespaces before it is cut. */
void printer_fit_cell(struct printer *printer, const struct cell *cell, size_t width, struct buffer *out);

void printer_table(struct printer *printer, const struct table *table);
