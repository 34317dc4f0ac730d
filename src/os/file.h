/* Whole reads and writes, and a scope guard for descriptors. */
#pragma once

#include "util/buffer.h"
#include "util/error.h"

/* SCOPED_FD int fd = open(...); */
#define SCOPED_FD SCOPED(fd_close)

/* Closes the descriptor unless it is negative, and sets it to -1. Keeps errno. */
void fd_close(int *fd);

/* Reads up to `size` bytes at `offset`, stopping short only at the end of the file. Returns the count, or -1 with
 * errno set. */
long fd_read_at(int fd, void *data, size_t size, uint64_t offset);
/* Returns false, with errno set, unless every byte was written. */
bool fd_write_all(int fd, struct bytes bytes);

/* Replaces `contents` with the file whose path is given by a format. Meant for the small files of /proc and /sys.
 * Returns false with errno set. */
PRINTF_LIKE(2) bool file_read(struct buffer *contents, const char *path_format, ...);
/* The number that a file such as a sysctl starts with, or `fallback`. */
long file_read_number(const char *path, long fallback);

/* What follows the last slash. */
const char *path_base_name(const char *path);
