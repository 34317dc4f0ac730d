/* A file that lives in memory for as long as a test needs it, under a path that anything can open. */
#pragma once

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "unit.h"

#include "os/file.h"

struct scratch {
    int fd;
    char path[32];
};

static inline struct scratch scratch_create(void)
{
    struct scratch scratch = {.fd = memfd_create("scratch", MFD_CLOEXEC)};
    assert_true(scratch.fd >= 0);
    snprintf(scratch.path, sizeof scratch.path, "/proc/self/fd/%d", scratch.fd);
    return scratch;
}

static inline void scratch_deinit(struct scratch *scratch)
{
    fd_close(&scratch->fd);
}

static inline void scratch_set(const struct scratch *scratch, struct bytes contents)
{
    assert_int_equal(ftruncate(scratch->fd, 0), 0);
    assert_int_equal(pwrite(scratch->fd, contents.data, contents.size, 0), contents.size);
}
