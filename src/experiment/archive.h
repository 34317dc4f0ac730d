/* The files that are kept inside an experiment. Their contents are neither read nor checked when it is opened. */
#pragma once

#include "experiment/addition.h"

/* The entry that already holds these contents whole, under the role and path of `file`, or NULL. */
const struct archived_file *archive_find(const struct experiment *experiment, const struct archived_file *file,
                                         struct bytes contents);
/* The size, the hash and the pieces of `file` are not used. */
MUST_USE struct error *archive_add(struct addition *addition, const struct archived_file *file, struct bytes contents);

/* Writes a file at its own path below `folder`, which is made if need be. Whatever the path says, nothing is written
 * outside the folder and nothing is overwritten: if other contents stand there, ".HASH" is added to the name.
 * `written` is set to the whole path, which the caller frees. */
MUST_USE struct error *archive_extract(const struct experiment *experiment, const struct archived_file *file,
                                       const char *folder, char **written);
