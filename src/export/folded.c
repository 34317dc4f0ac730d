#include <inttypes.h>

#include "export/export.h"
#include "util/text.h"

/* The format has no quoting, so a semicolon in a name becomes a colon. */
static uint32_t intern_label(struct string_pool *labels, const char *name, struct buffer *scratch)
{
    scratch->size = 0;
    text_append_printable(scratch, text_bytes(name));
    for (size_t i = 0; i < scratch->size; i++)
        if (scratch->data[i] == ';')
            scratch->data[i] = ':';
    return string_pool_intern(labels, buffer_bytes(scratch));
}

/* Makes a tree of labels, in which functions that are written alike are one. The caller frees the array of their texts.
 */
static const char **merge_by_label(const struct profile *profile, struct string_pool *labels, struct call_tree *tree)
{
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    SCOPED_FREE uint32_t *label_of = xcalloc(profile->functions.count + 1, sizeof *label_of);
    const char **texts = xcalloc(profile->functions.count + 1, sizeof *texts);
    for (size_t i = 0; i < profile->functions.count; i++) {
        label_of[i] = intern_label(labels, profile->functions.items[i].name, &scratch);
        texts[label_of[i]] = string_pool_text(labels, label_of[i]);
    }

    SCOPED_FREE uint32_t *merged = xcalloc(profile->tree.nodes.count, sizeof *merged);
    for (size_t i = 1; i < profile->tree.nodes.count; i++) {
        const struct call_node *node = &profile->tree.nodes.items[i];
        merged[i] = call_tree_child(tree, merged[node->parent], label_of[node->function]);
        tree->nodes.items[merged[i]].self += node->self;
    }
    call_tree_finish(tree, texts);
    return texts;
}

void export_folded(FILE *out, const struct profile *profile)
{
    SCOPED(string_pool_deinit) struct string_pool labels = {0};
    SCOPED(call_tree_deinit) struct call_tree tree;
    call_tree_init(&tree);
    SCOPED_FREE const char **texts = merge_by_label(profile, &labels, &tree);

    SCOPED(buffer_deinit) struct buffer line = {0};
    SCOPED_FREE size_t *line_sizes = xcalloc(tree.nodes.count, sizeof *line_sizes);
    for (size_t i = 1; i < tree.nodes.count && !ferror(out); i++) {
        const struct call_node *node = &tree.nodes.items[i];
        line.size = line_sizes[node->parent];
        if (node->parent != CALL_TREE_ROOT)
            buffer_append_byte(&line, ';');
        buffer_append_text(&line, texts[node->function]);
        line_sizes[i] = line.size;
        if (node->self) {
            fwrite(line.data, 1, line.size, out);
            fprintf(out, " %" PRIu64 "\n", node->self);
        }
    }
}
