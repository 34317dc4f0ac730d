#include <jansson.h>

#include "util/text.h"
#include "views/document.h"

/* JSON can hold any character, but no byte that is not part of one: such a byte becomes the text \xHH. */
static json_t *string_of(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    SCOPED(buffer_deinit) struct buffer valid = {0};
    for (struct cursor cursor = cursor_over(text_bytes(text)); cursor_left(&cursor);) {
        size_t start = cursor.position;
        if (utf8_next(&cursor) == UTF8_INVALID)
            buffer_format(&valid, "\\x%02x", (unsigned char)text[start]);
        else
            buffer_append(&valid, text + start, cursor.position - start);
    }
    return json_string(buffer_text(&valid));
}

static json_t *list_of(const struct cell *cell)
{
    json_t *list = json_array();
    const char *item = cell->text;
    for (uint64_t i = 0; i < cell->number; i++, item += strlen(item) + 1)
        json_array_append_new(list, cell->type == CELL_LIST ? string_of(item) : json_integer(strtoll(item, NULL, 10)));
    return list;
}

static json_t *value_of(const struct cell *cell)
{
    switch (cell->type) {
    case CELL_TEXT:
    case CELL_FUNCTION:
    case CELL_COMMAND:
    case CELL_PATH:
        return string_of(cell->text);
    case CELL_TRUTH:
        return json_boolean(cell->number);
    case CELL_LIST:
    case CELL_NUMBERS:
        return list_of(cell);
    case CELL_NUMBER:
    case CELL_AMOUNT:
        return cell->number <= INT64_MAX ? json_integer((json_int_t)cell->number) : json_real((double)cell->number);
    default:
        return json_null();
    }
}

static int append_piece(const char *piece, size_t size, void *line)
{
    buffer_append(line, piece, size);
    return 0;
}

/* Takes `value`. Escaping all but ASCII keeps names from steering a terminal. */
static void print_value(FILE *out, json_t *value, struct buffer *scratch)
{
    scratch->size = 0;
    json_dump_callback(value, append_piece, scratch, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(value);
    fputs(buffer_text(scratch), out);
}

static void print_row(FILE *out, const struct table *table, const struct cell *cells, struct buffer *scratch)
{
    json_t *row = json_object();
    for (size_t column = 0; column < table->width; column++)
        json_object_set_new_nocheck(row, table->columns[column].key, value_of(&cells[column]));
    print_value(out, row, scratch);
}

/* Row by row, so that a large table never stands in memory as JSON. */
static void print_table(FILE *out, const struct table *table, const char *line_break, struct buffer *scratch)
{
    fprintf(out, ",%s \"%s\": [", line_break, table->name);
    for (size_t i = 0; i < table_row_count(table); i++) {
        fprintf(out, "%s%s%s", i ? "," : "", line_break, *line_break ? "  " : "");
        print_row(out, table, table_row(table, i), scratch);
    }
    fputc(']', out);
}

static void print_head(FILE *out, const struct document *document, const char *line_break, struct buffer *scratch)
{
    fputc('{', out);
    vec_for(fact, &document->facts) {
        if (!fact->key)
            continue;
        fprintf(out, "\"%s\": ", fact->key);
        print_value(out, value_of(&fact->cell), scratch);
        fprintf(out, ",%s ", line_break);
    }
    json_t *warnings = json_array();
    vec_for(warning, &document->warnings)
        json_array_append_new(warnings, string_of(*warning));
    fputs("\"warnings\": ", out);
    print_value(out, warnings, scratch);
}

void render_json(FILE *out, const struct document *document, bool on_one_line)
{
    const char *line_break = on_one_line ? "" : "\n";
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    print_head(out, document, line_break, &scratch);
    for (size_t i = 0; i < document->table_count; i++)
        print_table(out, &document->tables[i], line_break, &scratch);
    fputs("}\n", out);
}

void render_json_start(FILE *out, const struct document *document)
{
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    print_head(out, document, "\n", &scratch);
    fprintf(out, ",\n \"%s\": [", document->tables[0].name);
}

void render_json_row(FILE *out, const struct table *table, const struct cell *cells, bool is_first)
{
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    fputs(is_first ? "\n  " : ",\n  ", out);
    print_row(out, table, cells, &scratch);
}

void render_json_end(FILE *out)
{
    fputs("]}\n", out);
}
