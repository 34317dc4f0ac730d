#include "views/additions.h"

void add_marks_table(const struct experiment *experiment, size_t limit, struct document *document)
{
    static const struct table_column COLUMNS[] = {{"name", "Mark", 1}, {"time", "Time", 0}, {0}};
    struct table *table = document_add_table(document, "marks", COLUMNS, limit);
    vec_for(mark, &experiment->marks)
        table_add_row(table, (struct cell[]){text_cell(mark->name), time_cell(mark->time)});
}

void add_pauses_table(const struct experiment *experiment, size_t limit, struct document *document)
{
    static const struct table_column COLUMNS[] = {{"start", "Paused", 0}, {"end", "Until", 1}, {0}};
    struct table *table = document_add_table(document, "pauses", COLUMNS, limit);
    vec_for(pause, &experiment->pauses)
        table_add_row(table, (struct cell[]){time_cell(pause->from), time_cell(MIN(pause->to, experiment->duration))});
}

static struct cell label_threads(const struct experiment *experiment, const struct experiment_label *label,
                                 struct table *table)
{
    if (!label->threads.count)
        return (struct cell){CELL_NONE};
    SCOPED(buffer_deinit) struct buffer tids = {0};
    vec_for(thread, &label->threads) {
        buffer_format(&tids, "%u", experiment->threads.items[*thread].tid);
        buffer_append_byte(&tids, '\0');
    }
    return (struct cell){CELL_NUMBERS, label->threads.count, arena_copy(&table->arena, buffer_bytes(&tids))};
}

void add_labels_table(const struct experiment *experiment, size_t limit, struct document *document)
{
    static const struct table_column COLUMNS[] = {
        {"name", "Label", 0}, {"start", "Start", 1}, {"end", "End", 2}, {"threads", "Threads", 3}, {0},
    };
    struct table *table = document_add_table(document, "labels", COLUMNS, limit);
    vec_for(label, &experiment->labels) {
        struct cell end = label->time.to == TIME_NEVER ? (struct cell){CELL_NONE} : time_cell(label->time.to);
        table_add_row(table, (struct cell[]){text_cell(label->name), time_cell(label->time.from), end,
                                             label_threads(experiment, label, table)});
    }
}

void add_notes_table(const struct experiment *experiment, size_t limit, struct document *document)
{
    static const struct table_column COLUMNS[] = {{"text", "Note", 1, STYLE_WRAPPED}, {"added", "Added", 0}, {0}};
    struct table *table = document_add_table(document, "notes", COLUMNS, limit);
    vec_for(note, &experiment->notes)
        table_add_row(table, (struct cell[]){text_cell(note->text), date_cell(&table->arena, note->added)});
}

void add_archive_table(const struct experiment *experiment, size_t limit, struct document *document)
{
    static const char *const ROLES[FILE_ROLE_COUNT] = {"binary", "debug", "source"};
    static const struct table_column COLUMNS[] = {
        {"kind", "Kind", 0}, {"path", "Path", 2, STYLE_WRAPPED}, {"size", "Size", 1}, {"build_id"}, {0},
    };
    struct table *table = document_add_table(document, "files", COLUMNS, limit);
    SCOPED(buffer_deinit) struct buffer id = {0};
    vec_for(file, &experiment->files) {
        id.size = 0;
        for (size_t i = 0; i < file->build_id.size; i++)
            buffer_format(&id, "%02x", file->build_id.data[i]);
        table_add_row(table, (struct cell[]){text_cell(ROLES[file->role]), text_cell(file->path),
                                             amount_cell(file->size, "bytes"),
                                             optional_text_cell(id.size ? table_keep(table, buffer_text(&id)) : NULL)});
    }
}
