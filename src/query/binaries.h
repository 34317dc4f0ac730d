/* Finds the binaries that an experiment was recorded from, and checks that they are the same builds. */
#pragma once

#include "experiment/experiment.h"
#include "object/object.h"

/* Whether the object is one that has a binary: a file or the vDSO. */
bool object_has_binary(const struct experiment_object *recorded);
/* From this machine. The error says what is wrong without naming the file. */
MUST_USE struct error *binary_open_installed(const struct experiment_object *recorded, struct object **object);
/* NULL if the experiment has no such file for the object. */
const struct archived_file *binary_find_archived(const struct experiment *experiment, uint32_t object,
                                                 enum file_role role);

struct binary {
    struct object *object;
    char *folder; /* a temporary one, for what was taken from the archive; or NULL */
};

/* From the experiment's archive, with its debug files, or else from this machine. It is to be closed in any case. */
MUST_USE struct error *binary_open(struct binary *binary, const struct experiment *experiment, uint32_t object);
void binary_close(struct binary *binary);
