/* Decompresses zlib and zstd data of a known size. */
#pragma once

#include "base/cursor.h"

/* As ELF numbers them. */
enum { COMPRESSED_BY_ZLIB = 1, COMPRESSED_BY_ZSTD = 2 };

struct compressed {
    uint32_t method;
    uint64_t size; /* once decompressed */
    struct bytes payload;
};

/* These fail unless the data is whole and of that size. */
bool inflate_to_memory(const struct compressed *input, uint8_t *output);
/* Needs little memory, and about twice as long. */
bool inflate_to_file(const struct compressed *input, int fd);
