/* The flat views, of functions and of objects. */
#include "views/builders.h"
#include "views/printer.h"

static int compare_functions(const void *left, const void *right)
{
    const struct profile_function *a = *(const struct profile_function *const *)left;
    const struct profile_function *b = *(const struct profile_function *const *)right;
    if (a->cost.self != b->cost.self)
        return COMPARE(b->cost.self, a->cost.self);
    if (a->cost.total != b->cost.total)
        return COMPARE(b->cost.total, a->cost.total);
    int by_name = strcmp(a->name, b->name);
    return by_name ? by_name : COMPARE(a, b);
}

static int compare_by_total(const void *left, const void *right)
{
    const struct profile_function *a = *(const struct profile_function *const *)left;
    const struct profile_function *b = *(const struct profile_function *const *)right;
    return a->cost.total != b->cost.total ? COMPARE(b->cost.total, a->cost.total) : compare_functions(left, right);
}

/* The caller frees the array. */
static const struct profile_function **sort_functions(const struct view_request *request)
{
    VEC(const struct profile_function *) order = {0};
    vec_for(function, &request->profile->functions)
        vec_push(&order, function);
    vec_sort(&order, request->sorts_by_total ? compare_by_total : compare_functions);
    return order.items;
}

/* As waiting time is, which leaves the program's own functions far down the list. */
static bool is_mostly_markers(const struct profile *profile)
{
    uint64_t under_callers = 0;
    vec_for(node, &profile->tree.nodes)
        if (node->depth > 1 && profile->functions.items[node->function].object_kind == OBJECT_MARKER)
            under_callers += node->self;
    return under_callers > profile->total / 2;
}

struct error *build_functions(const struct view_request *request, struct document *document)
{
    static const struct table_column COLUMNS[] = {
        {"function", "Function", 3},
        {"object", "Object", 2, STYLE_FAINT},
        {"self", "Self", 0, STYLE_SHARE_AND_AMOUNT},
        {"total", "Total", 1, STYLE_SHARE_AND_AMOUNT},
        {"source"},
        {0},
    };
    const struct profile *profile = request->profile;
    struct table *table = view_add_table(request, document, COLUMNS);
    SCOPED_FREE const struct profile_function **order = sort_functions(request);
    for (size_t i = 0; i < profile->functions.count; i++)
        table_add_row(table,
                      (struct cell[]){function_cell(order[i]->name), optional_text_cell(order[i]->object),
                                      amount_cell(order[i]->cost.self, profile->unit),
                                      amount_cell(order[i]->cost.total, profile->unit), text_cell(order[i]->file)});
    if (is_mostly_markers(profile))
        table->footnote = "Frames in brackets are not code. --view tree shows what leads to them.";
    return NULL;
}

struct error *build_objects(const struct view_request *request, struct document *document)
{
    static const struct table_column COLUMNS[] = {
        {"object", "Object", 2},
        {"path", "Path", 3, STYLE_FAINT},
        {"self", "Self", 0, STYLE_SHARE_AND_AMOUNT},
        {"total", "Total", 1, STYLE_SHARE_AND_AMOUNT},
        {0},
    };
    const struct profile *profile = request->profile;
    struct table *table = view_add_table(request, document, COLUMNS);
    SCOPED_FREE const struct profile_function **order = sort_functions(request);
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct profile_function *object = order[i];
        table_add_row(table, (struct cell[]){text_cell(object->object ? object->object : object->name),
                                             optional_text_cell(object->object ? object->object_path : NULL),
                                             amount_cell(object->cost.self, profile->unit),
                                             amount_cell(object->cost.total, profile->unit)});
    }
    return NULL;
}

void view_print_top_functions(FILE *out, const struct profile *profile, size_t count)
{
    size_t with_self = 0;
    vec_for(function, &profile->functions)
        with_self += function->cost.self != 0;
    if (!with_self)
        return;
    struct screen screen = screen_of(fileno(out));
    SCOPED(document_deinit) struct document document = {0};
    build_functions(&(struct view_request){profile, MIN(count, with_self), NULL, &screen}, &document);
    SCOPED(printer_deinit) struct printer printer = {out, &screen};
    printer_table(&printer, &document.tables[0]);
}
