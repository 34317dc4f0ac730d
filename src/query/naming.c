#include "query/naming.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "object/symbolizer.h"
#include "os/file.h"
#include "os/time.h"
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

static struct error *open_file(const struct experiment_object *recorded, struct object **object)
{
    /* Looked at before it is opened, since the path may by now be that of a device or a pipe. */
    struct stat status;
    if (stat(recorded->path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_create("it is not a regular file");
    SCOPED_FD int fd = open(recorded->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_from_errno(errno, "cannot open it");
    bool looks_same =
        (uint64_t)status.st_size == recorded->size && timespec_to_time(status.st_mtim) == recorded->modified;
    if (!recorded->build_id.size && !looks_same)
        return error_create("it has changed since the recording (its size or time differs)");
    return object_open_fd(fd, recorded->path, NULL, object);
}

static struct error *open_as_recorded(const struct experiment_object *recorded, struct object **object)
{
    bool is_vdso = recorded->kind == OBJECT_VDSO;
    TRY(is_vdso ? object_open_vdso(object) : open_file(recorded, object));
    if ((is_vdso || recorded->build_id.size) && !bytes_equal(recorded->build_id, object_build_id(*object)))
        return error_create("it has changed since the recording (its build ID differs)");
    return NULL;
}

/* The frames are all of one object. */
static void name_frames(struct experiment *experiment, const struct unnamed_frame *frames, size_t count)
{
    const struct experiment_object *recorded = &experiment->objects.items[frames->object];
    SCOPED(object_release) struct object *object = NULL;
    SCOPED(error_release) struct error *err = open_as_recorded(recorded, &object);
    if (err) {
        experiment_warn(experiment, "code in %s is shown by its offset, since the recording does not name it: %s",
                        recorded->path, error_message(err));
        return;
    }
    SCOPED(symbolizer_release) struct symbolizer *symbolizer = symbolizer_create(object);
    for (size_t i = 0; i < count; i++) {
        struct object_offset offset = {experiment->frames.items[frames[i].frame].offset};
        experiment_name_frame(experiment, frames[i].frame, symbolizer_lookup(symbolizer, offset));
    }
    for (struct error *warning; (warning = symbolizer_take_warning(symbolizer)); error_destroy(warning))
        experiment_warn(experiment, "%s", error_message(warning));
}

void name_missing_frames(struct experiment *experiment)
{
    SCOPED_VEC VEC(struct unnamed_frame) unnamed = {0};
    for (uint32_t i = 1; i < experiment->frames.count; i++) {
        const struct experiment_frame *frame = &experiment->frames.items[i];
        enum object_kind kind = experiment->objects.items[frame->object].kind;
        if (!frame->name_count && (kind == OBJECT_FILE || kind == OBJECT_VDSO))
            vec_push(&unnamed, (struct unnamed_frame){frame->object, i});
    }
    vec_sort(&unnamed, compare_by_object);
    for (size_t first = 0, end = 0; first < unnamed.count; first = end) {
        while (end < unnamed.count && unnamed.items[end].object == unnamed.items[first].object)
            end++;
        name_frames(experiment, unnamed.items + first, end - first);
    }
}
