#include "views/outline.h"

/* Orders all nodes, with no ties, and every node above its descendants. */
typedef unsigned __int128 node_rank;

struct planner {
    const struct profile *profile;
    struct call_tree tree;
    node_rank cutoff; /* nodes of at least this rank are taken */
    size_t spare_rows;
};

static void fold_recursion(const struct profile *profile, struct call_tree *folded)
{
    const struct call_node *nodes = profile->tree.nodes.items;
    SCOPED_FREE uint32_t *places = xcalloc(profile->tree.nodes.count, sizeof *places);
    call_tree_init(folded);
    for (size_t i = 1; i < profile->tree.nodes.count; i++) {
        uint32_t parent = places[nodes[i].parent];
        bool recurses = nodes[i].function == nodes[nodes[i].parent].function;
        places[i] = recurses ? parent : call_tree_child(folded, parent, nodes[i].function);
        folded->nodes.items[places[i]].self += nodes[i].self;
    }
    SCOPED_FREE const char **names = profile_function_names(profile);
    call_tree_finish(folded, names);
}

static node_rank rank_of(const struct planner *planner, uint32_t node)
{
    return (node_rank)planner->tree.nodes.items[node].total << 32 | (UINT32_MAX - node);
}

/* The first node from `node` on that is taken, or the number of nodes. */
static uint32_t next_taken(const struct planner *planner, uint32_t node)
{
    const struct call_node *nodes = planner->tree.nodes.items;
    while (node < planner->tree.nodes.count && rank_of(planner, node) < planner->cutoff)
        node = nodes[nodes[node].parent].end; /* its later siblings rank lower still */
    return node;
}

static bool is_taken_child(const struct planner *planner, uint32_t above, uint32_t child)
{
    return child < planner->tree.nodes.items[above].end && rank_of(planner, child) >= planner->cutoff;
}

static bool starts_branch(const struct planner *planner, uint32_t node)
{
    const struct call_node *nodes = planner->tree.nodes.items;
    uint32_t parent = nodes[node].parent;
    return node != parent + 1 || is_taken_child(planner, parent, nodes[node].end);
}

/* Whether the node is more than a step on the way: the tree forks or ends there, or enough cost stays behind. */
static bool needs_row(const struct planner *planner, uint32_t node)
{
    const struct call_node *nodes = planner->tree.nodes.items;
    uint32_t child = node + 1;
    if (!is_taken_child(planner, node, child) || starts_branch(planner, child))
        return true;
    uint64_t stays = nodes[node].total - nodes[child].total;
    return stays >= MAX((uint64_t)(planner->cutoff >> 32), 1) || starts_branch(planner, node) ||
           strcmp(planner->profile->functions.items[nodes[node].function].name, "main") == 0;
}

/* Stops counting beyond `limit`. */
static size_t count_rows(const struct planner *planner, size_t limit)
{
    size_t rows = 0;
    for (uint32_t node = next_taken(planner, 1); node < planner->tree.nodes.count && rows <= limit;
         node = next_taken(planner, node + 1))
        rows += needs_row(planner, node);
    return rows;
}

static void choose_cutoff(struct planner *planner, size_t limit)
{
    node_rank low = 0;
    node_rank high = rank_of(planner, 1); /* takes one node, so it fits */
    if (count_rows(planner, limit) <= limit)
        high = 0;
    while (low < high) {
        planner->cutoff = low + (high - low) / 2;
        if (count_rows(planner, limit) <= limit)
            high = planner->cutoff;
        else
            low = planner->cutoff + 1;
    }
    planner->cutoff = high;
    planner->spare_rows = limit - count_rows(planner, limit);
}

/* Spare rows go to runs of passing nodes that they can show whole. */
static bool claim_run(struct planner *planner, uint32_t first)
{
    size_t length = 1;
    while (length <= planner->spare_rows && !needs_row(planner, first + (uint32_t)length))
        length++;
    if (length > planner->spare_rows)
        return false;
    planner->spare_rows -= length;
    return true;
}

static void list_rows(struct planner *planner, struct outline *outline)
{
    const struct call_node *nodes = planner->tree.nodes.items;
    SCOPED_FREE uint32_t *levels = xcalloc(planner->tree.nodes.count, sizeof *levels);
    uint32_t skipped = 0;
    bool is_in_shown_run = false;
    for (uint32_t i = next_taken(planner, 1); i < planner->tree.nodes.count; i = next_taken(planner, i + 1)) {
        const struct call_node *node = &nodes[i];
        bool branches = starts_branch(planner, i);
        levels[i] = levels[node->parent] + branches;
        bool is_needed = needs_row(planner, i);
        is_in_shown_run = !is_needed && (is_in_shown_run || (!skipped && claim_run(planner, i)));
        if (!is_needed && !is_in_shown_run) {
            skipped++;
            continue;
        }
        vec_push(&outline->rows, (struct outline_row){node->function, node->self, node->total, skipped, levels[i],
                                                      branches, !is_taken_child(planner, node->parent, node->end)});
        skipped = 0;
    }
}

struct outline outline_make(const struct profile *profile, size_t limit)
{
    struct outline outline = {0};
    struct planner planner = {profile};
    fold_recursion(profile, &planner.tree);
    if (planner.tree.nodes.count > 1) {
        choose_cutoff(&planner, limit);
        list_rows(&planner, &outline);
    }
    outline.left_out = planner.tree.nodes.count - 1 - outline.rows.count;
    call_tree_deinit(&planner.tree);
    return outline;
}

void outline_deinit(struct outline *outline)
{
    vec_deinit(&outline->rows);
}
