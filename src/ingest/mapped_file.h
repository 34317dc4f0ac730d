/* Gets hold of the very file that a live process has mapped, though it may have been deleted or replaced since, or lie
 * in another mount namespace. */
#pragma once

#include <sys/stat.h>

#include "object/object.h"

/* An executable mapping, as the kernel reports it. */
struct mapping_report {
    pid_t pid;
    uint64_t start;
    uint64_t size;
    uint64_t offset;
    const char *path;      /* as the process sees it */
    struct bytes build_id; /* may be empty */
    uint64_t inode;        /* 0 if a build ID stands in its place */
};

/* The status of the file at the mapping's path, if that is still the mapped inode. */
bool mapped_file_status(const struct mapping_report *report, struct stat *status);
/* `is_from_memory` tells that only what is loaded could be had, which leaves out most names. */
MUST_USE struct error *mapped_file_open(const struct mapping_report *report, struct object **object,
                                        bool *is_from_memory);
/* For an object that has no file, and that the mapping shows whole. Fails if the process has moved on. */
bool mapped_image_open(const struct mapping_report *report, const char *name, struct object **object);
