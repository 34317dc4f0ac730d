/* The view of the call tree: every node for programs, and an outline for people. */
#include <inttypes.h>

#include "views/builders.h"
#include "views/outline.h"

static const struct table_column COLUMNS[] = {
    {"depth"},
    {"function", "Function", 3},
    {"object", "Object", 2, STYLE_FAINT},
    {"self", "Self", 1, STYLE_SHARE},
    {"total", "Total", 0, STYLE_SHARE_AND_AMOUNT},
    {0},
};

/* Each is two columns wide. */
struct strokes {
    const char *branch;
    const char *last_branch;
    const char *trunk;
    const char *more_levels;
};

static const struct strokes ASCII_STROKES = {"|-", "`-", "| ", "< "};
static const struct strokes UNICODE_STROKES = {"\u251c\u2500", "\u2514\u2500", "\u2502 ", "\u00ab "};

enum { MIN_LEVELS = 2, MAX_LEVELS = 32 };

static void add_row(struct table *table, const struct profile *profile, uint32_t depth, struct outline_row row)
{
    const struct profile_function *function = &profile->functions.items[row.function];
    table_add_row(table, (struct cell[]){number_cell(depth), function_cell(function->name),
                                         optional_text_cell(function->object), amount_cell(row.self, profile->unit),
                                         amount_cell(row.total, profile->unit)});
}

/* `has_more` tells for each level whether another branch follows. Only the innermost levels that fit are drawn. */
static void draw_prefix(struct buffer *out, const struct outline_row *row, const bool *has_more,
                        const struct screen *screen)
{
    const struct strokes *strokes = screen->has_unicode ? &UNICODE_STROKES : &ASCII_STROKES;
    size_t max_levels = CLAMP(screen->width / 8, MIN_LEVELS, MAX_LEVELS);
    size_t level = 1;
    if (row->level > max_levels) {
        buffer_append_text(out, strokes->more_levels);
        level = row->level - max_levels + 2;
    }
    for (; level <= row->level; level++) {
        if (level == row->level && row->starts_branch)
            buffer_append_text(out, has_more[level] ? strokes->branch : strokes->last_branch);
        else
            buffer_append_text(out, has_more[level] ? strokes->trunk : "  ");
    }
    if (row->skipped)
        buffer_format(out, "(+%" PRIu32 ") ", row->skipped);
}

static void add_outline(struct table *table, const struct view_request *request)
{
    SCOPED(outline_deinit) struct outline outline = outline_make(request->profile, request->limit);
    SCOPED_FREE bool *has_more = xcalloc(outline.rows.count + 1, sizeof *has_more);
    SCOPED(buffer_deinit) struct buffer prefix = {0};
    vec_for(row, &outline.rows) {
        if (row->starts_branch)
            has_more[row->level] = !row->is_last_branch;
        prefix.size = 0;
        draw_prefix(&prefix, row, has_more, request->screen);
        add_row(table, request->profile, row->level, *row);
        vec_push(&table->prefixes, table_keep(table, buffer_text(&prefix)));
        if (row->skipped)
            table->footnote = "(+N): called through N frames that are not shown. --focus FUNCTION zooms in.";
    }
    table->left_out = outline.left_out;
}

struct error *build_tree(const struct view_request *request, struct document *document)
{
    struct table *table = view_add_table(request, document, COLUMNS);
    if (request->screen) {
        add_outline(table, request);
        return NULL;
    }
    const struct call_tree *tree = &request->profile->tree;
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        add_row(table, request->profile, node->depth - 1,
                (struct outline_row){node->function, node->self, node->total});
    }
    return NULL;
}
