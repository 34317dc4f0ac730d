#include <inttypes.h>

#include "views/document.h"

/* Control characters are escaped, so a record is always one line. */
static void print_text(FILE *out, const struct cell *cell)
{
    SCOPED(buffer_deinit) struct buffer printable = {0};
    cell_append_text(&printable, cell);
    const char *text = buffer_text(&printable);
    /* A spreadsheet would run this as a formula, unless an apostrophe comes first. */
    const char *guard = strspn(text + strspn(text, " "), "=+-@") ? "'" : "";
    if (!strpbrk(text, "\",;")) {
        fprintf(out, "%s%s", guard, text);
        return;
    }
    fprintf(out, "\"%s", guard);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputc('"', out);
}

static void print_cell(FILE *out, const struct cell *cell, char separator)
{
    if (cell_is_numeric(cell))
        fprintf(out, "%" PRIu64, cell->number);
    else if (cell->text)
        print_text(out, cell);
    fputc(separator, out);
}

void render_csv_row(FILE *out, const struct table *table, const struct cell *cells)
{
    for (size_t column = 0; column < table->width; column++)
        print_cell(out, &cells[column], column + 1 < table->width ? ',' : '\n');
}

static void print_table(FILE *out, const struct table *table)
{
    for (size_t column = 0; column < table->width; column++)
        fprintf(out, "%s%c", table->columns[column].key, column + 1 < table->width ? ',' : '\n');
    for (size_t row = 0; row < table_row_count(table); row++)
        render_csv_row(out, table, table_row(table, row));
}

static void print_cell_by_cell(FILE *out, const struct table *table)
{
    for (size_t row = 0; row < table_row_count(table); row++) {
        for (size_t column = 0; column < table->width; column++) {
            fprintf(out, "%s,%zu,%s,", table->name, row, table->columns[column].key);
            print_cell(out, &table_row(table, row)[column], '\n');
        }
    }
}

void render_csv(FILE *out, const struct document *document)
{
    if (document->table_count == 1) {
        print_table(out, &document->tables[0]);
        return;
    }
    fputs("table,row,key,value\n", out);
    vec_for(fact, &document->facts) {
        if (!fact->key)
            continue;
        fprintf(out, ",,%s,", fact->key);
        print_cell(out, &fact->cell, '\n');
    }
    for (size_t i = 0; i < document->table_count; i++)
        print_cell_by_cell(out, &document->tables[i]);
}
