#include "views/document.h"

#include "util/buffer.h"

void document_deinit(struct document *document)
{
    vec_deinit(&document->facts);
    vec_deinit(&document->warnings);
    for (size_t i = 0; i < document->table_count; i++)
        table_deinit(&document->tables[i]);
    arena_deinit(&document->arena);
}

struct table *document_add_table(struct document *document, const char *name, const struct table_column *columns,
                                 size_t limit)
{
    struct table *table = &document->tables[document->table_count++];
    table_init(table, name, columns, limit);
    return table;
}

const char *document_keep(struct document *document, const char *text)
{
    return text ? arena_copy(&document->arena, text_bytes(text)) : NULL;
}
