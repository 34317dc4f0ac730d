/* What was done with one file, pipe or socket. */
#pragma once

#include "util/vec.h"

/* Class 0 holds the size 0, and class N the sizes from 2^(N-1) up to but not including 2^N. The last has no end. */
enum { IO_SIZE_CLASSES = 32 };

enum io_direction { IO_INWARD, IO_OUTWARD, IO_DIRECTIONS };

struct io_flow {
    uint64_t calls;
    uint64_t bytes;
    uint64_t time;
    uint64_t *by_size; /* the requests whose size is known; NULL if there are none */
};

struct io_error_count {
    uint32_t error; /* an errno value, or EVENT_ERROR_UNKNOWN */
    uint64_t count;
};

struct io_stats {
    const char *file;
    uint64_t value; /* of the profile's metric */
    uint64_t operations;
    uint64_t time;
    uint64_t longest;
    struct io_flow flows[IO_DIRECTIONS];
    uint64_t syncs;
    uint64_t sync_time;
    uint64_t unfinished;
    uint64_t errors;
    VEC(struct io_error_count) by_error;
};

static inline unsigned io_size_class(uint64_t size)
{
    return size ? MIN(64 - (unsigned)__builtin_clzll(size), IO_SIZE_CLASSES - 1) : 0;
}

static inline void io_stats_deinit(struct io_stats *stats)
{
    for (size_t i = 0; i < IO_DIRECTIONS; i++)
        free(stats->flows[i].by_size);
    vec_deinit(&stats->by_error);
}
