#include "query/frames.h"

#include <inttypes.h>

#include "os/file.h"

static const char *name_by_offset(const struct experiment_object *object, uint64_t offset, struct buffer *scratch)
{
    scratch->size = 0;
    buffer_format(scratch, "%s+0x%" PRIx64, path_base_name(object->path), offset);
    return buffer_text(scratch);
}

struct function_identity frame_level_function(const struct experiment *experiment, uint32_t frame, uint32_t level,
                                              struct buffer *scratch)
{
    const struct experiment_frame *row = &experiment->frames.items[frame];
    const struct experiment_object *object = &experiment->objects.items[row->object];
    struct function_identity identity = {object->path, "", object->path, object->kind};
    if (row->name_count) {
        const struct name_row *name = &experiment->names.items[row->first_name + level];
        const struct function_row *function = &experiment->functions.items[name->function];
        identity.name = experiment->strings.items[function->name];
        identity.file = path_base_name(experiment->strings.items[function->file]);
    } else if (object->kind == OBJECT_KERNEL) {
        identity = (struct function_identity){MARKER_KERNEL, "", MARKER_KERNEL, OBJECT_MARKER};
    } else if (object->kind != OBJECT_MARKER && object->kind != OBJECT_GENERATED) {
        identity.name = name_by_offset(object, row->offset, scratch);
    }
    if (!*identity.name)
        identity.name = experiment->objects.items[0].path;
    return identity;
}
