/* The view of one function's callers and callees. If the pattern matches several functions, they are shown as one
 * group. */
#include "query/search.h"
#include "views/builders.h"

enum relation { RELATION_CALLER, RELATION_SELF, RELATION_CALLEE, RELATION_COUNT };

/* The cost is that of the called side of the calls between the function and the group. */
struct relative {
    const struct profile_function *function;
    struct cost cost;
};

struct relatives {
    struct relative *items;
    size_t count;
    size_t shown;
};

static int compare_relatives(const void *left, const void *right)
{
    const struct relative *a = left;
    const struct relative *b = right;
    if (a->cost.total != b->cost.total)
        return COMPARE(b->cost.total, a->cost.total);
    int by_name = strcmp(a->function->name, b->function->name);
    return by_name ? by_name : COMPARE(a->function, b->function);
}

static struct error *find_group(const struct profile *profile, const char *pattern, bool *in_group)
{
    SCOPED(search_deinit) struct search search = {pattern};
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        in_group[i] = search_try_function(&search, function->name, function->object_path, function->object_kind);
    }
    return search.has_matched ? NULL : search_failure(&search, "function in the profile");
}

static struct relatives find_relatives(const struct profile *profile, const bool *in_group, enum relation relation)
{
    struct relative *items = xcalloc(profile->functions.count, sizeof *items);
    const struct call_node *nodes = profile->tree.nodes.items;
    for (uint32_t i = 1; i < profile->tree.nodes.count; i++) {
        if (relation != RELATION_SELF && nodes[i].parent == CALL_TREE_ROOT)
            continue;
        uint32_t caller = nodes[nodes[i].parent].function;
        uint32_t callee = nodes[i].function;
        if (in_group[relation == RELATION_CALLEE ? caller : callee])
            cost_add_node(&items[relation == RELATION_CALLER ? caller : callee].cost, &profile->tree, i);
    }
    size_t count = 0;
    for (size_t i = 0; i < profile->functions.count; i++)
        if (items[i].cost.total)
            items[count++] = (struct relative){&profile->functions.items[i], items[i].cost};
    qsort(items, count, sizeof *items, compare_relatives);
    return (struct relatives){items, count};
}

/* Deals the rows out in turns, so that many callers cannot push out the function and its callees. */
static void share_rows(struct relatives *relatives, size_t limit)
{
    static const enum relation TURNS[] = {RELATION_SELF, RELATION_CALLER, RELATION_CALLEE};
    size_t count = 0;
    for (size_t i = 0; i < RELATION_COUNT; i++)
        count += relatives[i].count;
    for (size_t left = MIN(limit, count), turn = 0; left; turn++) {
        struct relatives *next = &relatives[TURNS[turn % COUNT_OF(TURNS)]];
        if (next->shown < next->count) {
            next->shown++;
            left--;
        }
    }
}

static void warn_of_group(struct document *document, const char *pattern, const struct relatives *group)
{
    const struct profile_function *first = group->items[0].function;
    SCOPED_FREE char *text =
        xformat("'%s' matches %zu functions, whose callers and callees are shown together; a fuller name, such as "
                "'%s%s%s', picks fewer",
                pattern, group->count, first->name, first->object ? "@" : "", first->object ? first->object : "");
    vec_push(&document->warnings, document_keep(document, text));
}

struct error *build_callers(const struct view_request *request, struct document *document)
{
    static const char *const NAMES[RELATION_COUNT] = {"caller", "self", "callee"};
    static const struct table_column COLUMNS[] = {
        {"relation", "Relation", 0},
        {"function", "Function", 4},
        {"object", "Object", 3, STYLE_FAINT},
        {"self", "Self", 2, STYLE_SHARE},
        {"total", "Total", 1, STYLE_SHARE_AND_AMOUNT},
        {0},
    };
    const struct profile *profile = request->profile;
    SCOPED_FREE bool *in_group = xcalloc(profile->functions.count + 1, sizeof *in_group);
    TRY(find_group(profile, request->function, in_group));
    struct relatives relatives[RELATION_COUNT];
    for (enum relation relation = 0; relation < RELATION_COUNT; relation++)
        relatives[relation] = find_relatives(profile, in_group, relation);
    share_rows(relatives, request->limit);
    if (relatives[RELATION_SELF].count > 1)
        warn_of_group(document, request->function, &relatives[RELATION_SELF]);

    struct table *table = view_add_table(request, document, COLUMNS);
    for (enum relation relation = 0; relation < RELATION_COUNT; relation++) {
        for (size_t i = 0; i < relatives[relation].shown; i++) {
            const struct relative *relative = &relatives[relation].items[i];
            table_add_row(table, (struct cell[]){text_cell(NAMES[relation]), function_cell(relative->function->name),
                                                 optional_text_cell(relative->function->object),
                                                 amount_cell(relative->cost.self, profile->unit),
                                                 amount_cell(relative->cost.total, profile->unit)});
            vec_push(&table->prefixes, relation == RELATION_SELF ? "" : "  ");
        }
        table->left_out += relatives[relation].count - relatives[relation].shown;
        free(relatives[relation].items);
    }
    return NULL;
}
