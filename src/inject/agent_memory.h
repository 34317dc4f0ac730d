/* The recorder's end of the memfds that agents offer. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Opens the one that the thread `tid` has as `fd`. Returns -1 with errno set. */
int agent_memory_open(pid_t tid, int fd);

struct memory_shape {
    size_t header_size;
    size_t slot_size;
    uint32_t slots;
};

/* Gives it its size for good, so that the target cannot take the memory from under the recorder. Returns how many slots
 * it has room for, or 0 with errno set. */
uint32_t agent_memory_size(int memfd, struct memory_shape shape);
