/* printer_table: shares a screen's width among a table's columns, and prints its rows. */
#include "views/format.h"
#include "views/printer.h"

enum { GAP = 2, SHARE_WIDTH = sizeof "100.0%" - 1, MIN_TEXT_WIDTH = 10, MIN_LAST_WIDTH = 18 };

/* A column as it is printed. */
struct lane {
    size_t column;
    enum column_style style;
    bool is_numeric;
    size_t width; /* of its cells; a share that goes before them is extra */
};

struct layout {
    struct lane lanes[TABLE_MAX_WIDTH];
    size_t count;
};

static const char *prefix_of(const struct table *table, size_t row)
{
    return row < table->prefixes.count ? table->prefixes.items[row] : "";
}

static size_t lane_width(const struct lane *lane)
{
    if (lane->style == STYLE_SHARE)
        return SHARE_WIDTH;
    return lane->style == STYLE_SHARE_AND_AMOUNT ? SHARE_WIDTH + 1 + lane->width : lane->width;
}

static bool has_only_unknowns(const struct table *table, size_t column)
{
    for (size_t row = 0; row < table_row_count(table); row++)
        if (table_row(table, row)[column].type != CELL_UNKNOWN)
            return false;
    return true;
}

static struct lane measure_lane(struct printer *printer, const struct table *table, size_t column)
{
    const struct table_column *spec = &table->columns[column];
    struct lane lane = {column, spec->style, spec->style >= STYLE_SHARE};
    lane.width = lane.is_numeric ? 0 : strlen(spec->title);
    lane.is_numeric |= table_row_count(table) && has_only_unknowns(table, column);
    SCOPED(buffer_deinit) struct buffer text = {0};
    for (size_t row = 0; row < table_row_count(table); row++) {
        const struct cell *cell = &table_row(table, row)[column];
        text.size = 0;
        cell_append_text(&text, cell);
        size_t width = ruler_width(&printer->ruler, buffer_bytes(&text));
        lane.width = MAX(lane.width, width);
        lane.is_numeric |= cell_is_numeric(cell);
    }
    return lane;
}

/* The columns that the others leave to the last lane. */
static size_t room_for_last(const struct layout *layout, size_t width)
{
    for (size_t i = 0; i + 1 < layout->count; i++)
        width -= MIN(width, lane_width(&layout->lanes[i]) + GAP);
    return width;
}

static void drop_lane(struct layout *layout, size_t index)
{
    layout->count--;
    memmove(layout->lanes + index, layout->lanes + index + 1, (layout->count - index) * sizeof *layout->lanes);
}

static void cut_texts(struct layout *layout, size_t width, size_t wanted)
{
    size_t text_width = MAX(width / 7, MIN_TEXT_WIDTH);
    for (struct lane *lane = layout->lanes; lane + 1 < layout->lanes + layout->count; lane++) {
        size_t room = room_for_last(layout, width);
        while (!lane->is_numeric && lane->width > text_width && room < wanted) {
            lane->width = MIN(lane->width - 1, width);
            room = room_for_last(layout, width);
        }
    }
}

/* Makes room for a last lane of text: other texts are cut, faint lanes go, amounts give way to shares, and at last
 * more lanes go. */
static void fit_text(struct layout *layout, size_t width, size_t indent)
{
    struct lane last = layout->lanes[layout->count - 1];
    size_t needed = indent + MIN(last.width, MIN_LAST_WIDTH);
    cut_texts(layout, width, last.style == STYLE_PLAIN ? indent + last.width : needed);
    for (size_t i = layout->count - 1; i-- > 0 && room_for_last(layout, width) < needed;)
        if (layout->lanes[i].style == STYLE_FAINT)
            drop_lane(layout, i);
    if (room_for_last(layout, width) < needed)
        for (size_t i = 0; i < layout->count; i++)
            if (layout->lanes[i].style == STYLE_SHARE_AND_AMOUNT)
                layout->lanes[i].style = STYLE_SHARE;
    size_t fewest = last.style == STYLE_WRAPPED ? 1 : 2;
    while (layout->count > fewest && room_for_last(layout, width) < needed) {
        bool gives_way = last.style == STYLE_FAINT;
        drop_lane(layout, layout->count - (gives_way ? 1 : 2));
        last = layout->lanes[layout->count - 1];
        needed = indent + MIN(last.width, MIN_LAST_WIDTH);
    }
    layout->lanes[layout->count - 1].width = room_for_last(layout, width);
}

/* A number is never cut, so lanes go from the right. */
static void fit_numbers(struct layout *layout, size_t width)
{
    while (layout->count > 1 && room_for_last(layout, width) < lane_width(&layout->lanes[layout->count - 1]))
        layout->count--;
}

static struct layout plan_layout(struct printer *printer, const struct table *table)
{
    struct layout layout = {0};
    for (size_t position = 0; position < TABLE_MAX_WIDTH; position++)
        for (size_t column = 0; column < table->width; column++)
            if (table->columns[column].title && table->columns[column].position == position)
                layout.lanes[layout.count++] = measure_lane(printer, table, column);
    size_t indent = 0;
    vec_for(prefix, &table->prefixes) {
        size_t width = ruler_width(&printer->ruler, text_bytes(*prefix));
        indent = MAX(indent, width);
    }
    if (layout.count && layout.lanes[layout.count - 1].is_numeric)
        fit_numbers(&layout, printer->screen->width);
    else if (layout.count)
        fit_text(&layout, printer->screen->width, indent);
    return layout;
}

/* Pads the cell to `width`, and adds the gap after it. */
static void print_cell(struct printer *printer, enum ink ink, struct cell cell, size_t width, bool aligns_right)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    printer_fit_cell(printer, &cell, width, &text);
    size_t padding = width - ruler_width(&printer->ruler, buffer_bytes(&text));
    printer->owed_spaces += aligns_right ? padding : 0;
    printer_write(printer, ink, buffer_bytes(&text));
    printer->owed_spaces += (aligns_right ? 0 : padding) + GAP;
}

static enum ink ink_of_share(uint64_t part, uint64_t whole)
{
    if (part == 0)
        return INK_FAINT;
    if (part >= whole / 5)
        return INK_RED;
    return part >= whole / 20 ? INK_YELLOW : INK_PLAIN;
}

static void print_lane(struct printer *printer, const struct table *table, const struct lane *lane, struct cell cell)
{
    if (lane->style >= STYLE_SHARE) {
        struct formatted share = format_share(cell.number, table->whole);
        print_cell(printer, ink_of_share(cell.number, table->whole),
                   cell.type == CELL_NONE ? cell : text_cell(share.text), SHARE_WIDTH, true);
        if (lane->style == STYLE_SHARE)
            return;
        printer->owed_spaces -= GAP - 1;
    }
    print_cell(printer, lane->style == STYLE_FAINT ? INK_FAINT : INK_PLAIN, cell, lane->width, lane->is_numeric);
}

/* Ends the row. The text's own line breaks are kept. */
static void print_wrapped(struct printer *printer, size_t indent, const char *text)
{
    SCOPED_FREE char *copy = xstrdup(text);
    for (char *rest = copy; rest && (*rest || rest == copy);) {
        printer_paragraph(printer, INK_PLAIN, indent, strsep(&rest, "\n"));
        printer->owed_spaces = indent;
    }
    printer->owed_spaces = 0;
}

static void print_row(struct printer *printer, const struct table *table, const struct layout *layout, size_t row)
{
    for (size_t i = 0; i < layout->count; i++) {
        struct lane lane = layout->lanes[i];
        if (lane.style == STYLE_WRAPPED) {
            print_wrapped(printer, printer->screen->width - lane.width, table_row(table, row)[lane.column].text);
            return;
        }
        if (i + 1 == layout->count) {
            struct bytes prefix = text_bytes(prefix_of(table, row));
            prefix.size = ruler_fit(&printer->ruler, prefix, lane.width);
            printer_write(printer, INK_FAINT, prefix);
            lane.width -= ruler_width(&printer->ruler, prefix);
        }
        print_lane(printer, table, &lane, table_row(table, row)[lane.column]);
    }
    printer_end_line(printer);
}

void printer_table(struct printer *printer, const struct table *table)
{
    struct layout layout = plan_layout(printer, table);
    for (const struct lane *lane = layout.lanes; lane < layout.lanes + layout.count; lane++)
        print_cell(printer, INK_BOLD, text_cell(table->columns[lane->column].title), lane_width(lane),
                   lane->is_numeric);
    printer_end_line(printer);
    for (size_t row = 0; row < table_row_count(table); row++)
        print_row(printer, table, &layout, row);
}
