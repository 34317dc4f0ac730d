/* Memory that the agent and the recorder both have mapped, and that no descriptor refers to. A child of fork does not
 * inherit it. */
#pragma once

#include <stddef.h>

/* Makes a memfd, and maps its first `size` bytes. `offer` has the recorder take it, and is NULL if that happens
 * unasked. The recorder then makes it at least `least_size` long. Returns 0 or a negative errno value. */
long shared_memory_open(void (*offer)(int fd), size_t size, size_t least_size, void **memory);
/* Maps `size` more bytes of the same file, from `distance` beyond the place that `mapped` shows. NULL on failure. */
void *shared_memory_reach(const void *mapped, size_t distance, size_t size);
