/* The loaders of what is added to a recording: labels and archived files. */
#include "experiment/load.h"

static void forget_label(struct experiment *experiment, const char *name)
{
    struct experiment_label *label = (struct experiment_label *)experiment_find_label(experiment, name);
    if (!label)
        return;
    vec_deinit(&label->threads);
    memmove(label, label + 1, (size_t)(vec_last(&experiment->labels) - label) * sizeof *label);
    experiment->labels.count--;
}

bool load_label(struct experiment *experiment, const void *data)
{
    const struct label_row *row = data;
    struct experiment_label label = {arena_copy(&experiment->arena, row->name),
                                     {row->from, row->to ? row->to : TIME_NEVER}};
    for (struct cursor threads = cursor_over(row->threads); cursor_left(&threads);) {
        uint64_t thread = cursor_varint(&threads);
        if (threads.failed || thread >= experiment->threads.count) {
            vec_deinit(&label.threads);
            return false;
        }
        vec_push(&label.threads, (uint32_t)thread);
    }
    forget_label(experiment, label.name);
    if (row->is_removed)
        vec_deinit(&label.threads);
    else
        vec_push(&experiment->labels, label);
    return true;
}

bool load_file(struct experiment *experiment, const void *data)
{
    const struct file_row *row = data;
    if (row->object >= experiment->objects.count)
        return false;
    if (row->role >= FILE_ROLE_COUNT)
        return true;
    struct archived_file file = {.role = row->role,
                                 .object = row->object,
                                 .path = arena_copy(&experiment->arena, row->path),
                                 .build_id = load_bytes(experiment, row->build_id),
                                 .size = row->size,
                                 .modified = row->modified,
                                 .hash = row->hash,
                                 .pieces = load_bytes(experiment, row->pieces)};
    vec_for(known, &experiment->files) {
        if (known->hash == file.hash && known->role == file.role && strcmp(known->path, file.path) == 0) {
            *known = file;
            return true;
        }
    }
    vec_push(&experiment->files, file);
    return true;
}
