#include "query/naming.h"

#include "object/symbolizer.h"
#include "query/binaries.h"
#include "util/id_map.h"

struct unnamed_frame {
    uint32_t object;
    uint32_t frame;
};

static int compare_by_object(const void *left, const void *right)
{
    const struct unnamed_frame *a = left;
    const struct unnamed_frame *b = right;
    return COMPARE(id_pair(a->object, a->frame), id_pair(b->object, b->frame));
}

/* The frames are all of one object. */
static void name_frames(struct experiment *experiment, const struct unnamed_frame *frames, size_t count)
{
    const struct experiment_object *recorded = &experiment->objects.items[frames->object];
    SCOPED(binary_close) struct binary binary;
    SCOPED(error_release) struct error *err = binary_open(&binary, experiment, frames->object);
    if (err) {
        experiment_warn(experiment, "code in %s is shown by its offset, since the recording does not name it: %s",
                        recorded->path, error_message(err));
        return;
    }
    SCOPED(symbolizer_release) struct symbolizer *symbolizer = symbolizer_create(binary.object);
    for (size_t i = 0; i < count; i++) {
        struct object_offset offset = {experiment->frames.items[frames[i].frame].offset};
        experiment_name_frame(experiment, frames[i].frame, symbolizer_lookup(symbolizer, offset));
    }
    for (struct error *warning; (warning = symbolizer_take_warning(symbolizer)); error_destroy(warning)) {
        SCOPED_FREE char *text = error_to_warning(warning);
        experiment_warn(experiment, "%s", text);
    }
}

void name_missing_frames(struct experiment *experiment)
{
    SCOPED_VEC VEC(struct unnamed_frame) unnamed = {0};
    for (uint32_t i = 1; i < experiment->frames.count; i++) {
        const struct experiment_frame *frame = &experiment->frames.items[i];
        if (!frame->name_count && object_has_binary(&experiment->objects.items[frame->object]))
            vec_push(&unnamed, (struct unnamed_frame){frame->object, i});
    }
    vec_sort(&unnamed, compare_by_object);
    for (size_t first = 0, end = 0; first < unnamed.count; first = end) {
        while (end < unnamed.count && unnamed.items[end].object == unnamed.items[first].object)
            end++;
        name_frames(experiment, unnamed.items + first, end - first);
    }
}
