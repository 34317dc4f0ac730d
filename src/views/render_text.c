#include "views/document.h"
#include "views/format.h"
#include "views/printer.h"

static void print_facts(struct printer *printer, const struct document *document)
{
    size_t indent = 0;
    vec_for(fact, &document->facts)
        if (fact->title)
            indent = MAX(indent, strlen(fact->title) + 2);

    SCOPED(buffer_deinit) struct buffer text = {0};
    vec_for(fact, &document->facts) {
        if (!fact->title)
            continue;
        printer_write(printer, INK_BOLD, text_bytes(fact->title));
        printer->owed_spaces = indent - strlen(fact->title);
        text.size = 0;
        cell_append_text(&text, &fact->cell);
        printer_paragraph(printer, INK_PLAIN, indent, buffer_text(&text));
    }
}

static void print_table(struct printer *printer, const struct table *table, bool stands_alone)
{
    if (!table_row_count(table))
        return;
    if (!stands_alone)
        printer_end_line(printer);
    printer_table(printer, table);
    if (table->footnote)
        printer_paragraph(printer, INK_FAINT, 0, table->footnote);
    if (table->left_out) {
        SCOPED_FREE char *note =
            xformat("%s more %s left out. --limit N shows N rows, and --limit 0 all.",
                    format_amount(table->left_out, "").text, table->left_out == 1 ? "row" : "rows");
        printer_paragraph(printer, INK_FAINT, 0, note);
    }
}

void render_text(FILE *out, const struct document *document, const struct screen *screen)
{
    SCOPED(printer_deinit) struct printer printer = {out, screen};
    if (document->heading)
        printer_paragraph(&printer, INK_BOLD, 0, document->heading);
    print_facts(&printer, document);
    vec_for(warning, &document->warnings) {
        SCOPED_FREE char *text = xformat("Warning: %s.", *warning);
        printer_paragraph(&printer, INK_YELLOW, 0, text);
    }
    for (size_t i = 0; i < document->table_count; i++)
        print_table(&printer, &document->tables[i], !document->facts.count && !document->warnings.count);
}
