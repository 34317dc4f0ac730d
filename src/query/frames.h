/* The functions that an experiment's frames stand for. A frame has one level for its real function, and one more for
 * each function that is inlined there. */
#pragma once

#include "experiment/experiment.h"
#include "util/id_map.h"

/* Two levels are the same function if they agree in the three texts. */
struct function_identity {
    const char *name;
    const char *file; /* the base name of the file that declares it, or "" */
    const char *object_path;
    enum object_kind object_kind;
};

static inline uint32_t frame_level_count(const struct experiment *experiment, uint32_t frame)
{
    return MAX(experiment->frames.items[frame].name_count, 1);
}

/* A key for caches: within one experiment, levels with the same key are the same function. */
static inline uint64_t frame_level_key(const struct experiment *experiment, uint32_t frame, uint32_t level)
{
    const struct experiment_frame *row = &experiment->frames.items[frame];
    if (!row->name_count)
        return id_pair(ID_NONE, frame);
    return id_pair(row->object, experiment->names.items[row->first_name + level].function);
}

/* A frame that has no name gets one from its object, which may be kept in `scratch`. */
struct function_identity frame_level_function(const struct experiment *experiment, uint32_t frame, uint32_t level,
                                              struct buffer *scratch);
