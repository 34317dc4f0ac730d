/* A file's contents, held without a descriptor and safe to read whatever happens to the file.
 *
 * A small file outside the system's folders is copied. Any other is mapped, which outlasts deletion and renaming but
 * shows what is later written in place. Reading such a file past its new end gives zeros, and
 * pinned_file_is_intact tells that it has changed. */
#pragma once

#include <sys/stat.h>

#include "base/cursor.h"
#include "util/error.h"

struct pinned_file {
    struct bytes bytes;
    char *path; /* as we see it */
    bool is_mapped;
    struct stat status;
    struct bytes signature;
    uint64_t fingerprint;
};

MUST_USE struct error *pinned_file_init(struct pinned_file *file, int fd, const char *path);
/* Takes over `bytes`, which come from malloc. */
void pinned_file_init_owning(struct pinned_file *file, struct bytes bytes, const char *path);
void pinned_file_deinit(struct pinned_file *file);

/* Names a part of the contents that differs between any two builds. With one, checks need no system call. */
void pinned_file_set_signature(struct pinned_file *file, struct bytes signature);
bool pinned_file_is_intact(const struct pinned_file *file);
/* To be called on each further thread that reads pinned files, in case it has SIGBUS blocked. */
void pinned_file_guard_thread(void);
