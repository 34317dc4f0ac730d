#include "views/printer.h"

#include "util/function_name.h"
#include "util/text.h"

void printer_deinit(struct printer *printer)
{
    ruler_deinit(&printer->ruler);
}

void printer_write(struct printer *printer, enum ink ink, struct bytes text)
{
    static const char *const CODES[] = {
        [INK_BOLD] = "\033[1m", [INK_FAINT] = "\033[2m", [INK_RED] = "\033[31m", [INK_YELLOW] = "\033[33m"};
    if (!text.size)
        return;
    const char *code = printer->screen->has_colour ? CODES[ink] : NULL;
    fprintf(printer->out, "%*s%s%.*s%s", (int)printer->owed_spaces, "", code ? code : "", (int)text.size,
            (const char *)text.data, code ? "\033[0m" : "");
    printer->owed_spaces = 0;
}

void printer_end_line(struct printer *printer)
{
    printer->owed_spaces = 0;
    fputc('\n', printer->out);
}

void printer_paragraph(struct printer *printer, enum ink ink, size_t indent, const char *text)
{
    SCOPED(buffer_deinit) struct buffer printable = {0};
    text_append_printable(&printable, text_bytes(text));
    struct bytes rest = buffer_bytes(&printable);
    for (;;) {
        size_t size = ruler_fit(&printer->ruler, rest, printer->screen->width - indent);
        const uint8_t *space = size < rest.size ? memrchr(rest.data + 1, ' ', size) : NULL;
        size = space ? (size_t)(space - rest.data) : size;
        printer_write(printer, ink, (struct bytes){rest.data, size});
        printer_end_line(printer);
        size += space != NULL;
        if (size == rest.size)
            return;
        rest = (struct bytes){rest.data + size, rest.size - size};
        printer->owed_spaces = indent;
    }
}

static bool fits(struct printer *printer, const struct buffer *text, size_t width)
{
    return ruler_fit(&printer->ruler, buffer_bytes(text), width) == text->size;
}

static const char *ellipsis(const struct printer *printer)
{
    return printer->screen->has_unicode ? "\u2026" : "..";
}

static void shorten_function(struct printer *printer, const char *name, size_t width, struct buffer *out)
{
    SCOPED(buffer_deinit) struct buffer form = {0};
    for (enum name_form step = NAME_WITHOUT_PARAMETERS; step <= NAME_BARE && !fits(printer, out, width); step++) {
        out->size = 0;
        text_append_printable(out, text_bytes(function_name_in_form(&form, name, step)));
    }
    const char *inner = buffer_text(&form);
    while (!fits(printer, out, width) && (inner = function_name_skip_scope(inner))) {
        out->size = 0;
        buffer_format(out, "%s::", ellipsis(printer));
        text_append_printable(out, text_bytes(inner));
    }
}

static void shorten_command(const char *command, struct buffer *out)
{
    const char *slash = memrchr(command, '/', strcspn(command, " "));
    out->size = 0;
    text_append_printable(out, text_bytes(slash ? slash + 1 : command));
}

static void shorten_path(struct printer *printer, const char *path, size_t width, struct buffer *out)
{
    while (!fits(printer, out, width) && (path = strchr(path + 1, '/'))) {
        out->size = 0;
        buffer_append_text(out, ellipsis(printer));
        text_append_printable(out, text_bytes(path));
    }
}

/* The end of a name that tells it from others, and so outlasts a cut: the offset in "libm.so.6+0x1f20". */
static const char *telling_end(const struct cell *cell)
{
    const char *plus = cell->type == CELL_FUNCTION ? strrchr(cell->text, '+') : NULL;
    bool is_offset = plus && strncmp(plus, "+0x", 3) == 0 && !plus[3 + strspn(plus + 3, "0123456789abcdef")];
    return is_offset ? plus : "";
}

void printer_fit_cell(struct printer *printer, const struct cell *cell, size_t width, struct buffer *out)
{
    out->size = 0;
    cell_append_text(out, cell);
    if (cell->type == CELL_FUNCTION && !fits(printer, out, width))
        shorten_function(printer, cell->text, width, out);
    if (cell->type == CELL_COMMAND && !fits(printer, out, width))
        shorten_command(cell->text, out);
    if (cell->type == CELL_PATH && *cell->text == '/')
        shorten_path(printer, cell->text, width, out);
    if (fits(printer, out, width))
        return;
    size_t mark = ruler_width(&printer->ruler, text_bytes(ellipsis(printer)));
    const char *end = telling_end(cell);
    end = mark + strlen(end) < width ? end : "";
    out->size = ruler_fit(&printer->ruler, buffer_bytes(out), width > mark ? width - mark - strlen(end) : 0);
    if (width >= mark)
        buffer_format(out, "%s%s", ellipsis(printer), end);
}
