#include "views/table.h"

#include <inttypes.h>

#include "os/time.h"
#include "util/text.h"
#include "views/format.h"

void table_init(struct table *table, const char *name, const struct table_column *columns, size_t limit)
{
    *table = (struct table){.name = name, .limit = limit};
    for (; columns[table->width].key; table->width++)
        table->columns[table->width] = columns[table->width];
}

void table_deinit(struct table *table)
{
    vec_deinit(&table->cells);
    vec_deinit(&table->prefixes);
    arena_deinit(&table->arena);
}

void table_add_row(struct table *table, const struct cell *cells)
{
    if (table_row_count(table) == table->limit) {
        table->left_out++;
        return;
    }
    for (size_t i = 0; i < table->width; i++)
        vec_push(&table->cells, cells[i]);
}

const char *table_keep(struct table *table, const char *text)
{
    return text ? arena_copy(&table->arena, text_bytes(text)) : NULL;
}

struct cell date_cell(struct arena *arena, uint64_t date)
{
    time_t seconds = time_to_timespec(date).tv_sec;
    struct tm parts;
    char text[sizeof "1970-01-01T00:00:00Z"];
    bool is_known = date && gmtime_r(&seconds, &parts) && strftime(text, sizeof text, "%FT%TZ", &parts);
    return text_cell(is_known ? arena_copy(arena, text_bytes(text)) : NULL);
}

void cell_append_text(struct buffer *out, const struct cell *cell)
{
    const char *text = cell->text;
    const char *separator = cell->type == CELL_LIST ? "; " : ",";
    switch (cell->type) {
    case CELL_UNKNOWN:
        buffer_append_text(out, "n/a");
        break;
    case CELL_NONE:
        break;
    case CELL_TEXT:
    case CELL_FUNCTION:
    case CELL_COMMAND:
    case CELL_PATH:
    case CELL_TRUTH:
        text_append_printable(out, text_bytes(text));
        break;
    case CELL_LIST:
    case CELL_NUMBERS:
        for (uint64_t i = 0; i < cell->number; i++, text += strlen(text) + 1) {
            buffer_append_text(out, i ? separator : "");
            text_append_printable(out, text_bytes(text));
        }
        break;
    case CELL_NUMBER:
        buffer_format(out, "%" PRIu64, cell->number);
        break;
    case CELL_AMOUNT:
        buffer_append_text(out, format_amount(cell->number, text).text);
        break;
    }
}
