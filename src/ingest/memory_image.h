/* Rebuilds an ELF file from a live process's memory, for when the file itself is gone. The result has the code, the
 * unwind tables, the build ID and the exported symbols, but no sections. */
#pragma once

#include <sys/types.h>

#include "util/buffer.h"

/* `address` lies in one of the object's mappings. Only 64-bit objects are rebuilt. */
bool memory_image_read(pid_t pid, uint64_t address, struct buffer *image);
