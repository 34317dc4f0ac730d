/* Loads the agent into a traced process, with no help from a loader and no file that the process would have to open. */
#pragma once

#include "os/tracee.h"
#include "util/error.h"

struct agent_image;

MUST_USE struct error *agent_image_open(int fd, const char *path, struct agent_image **image);
/* It may be NULL. */
void agent_image_destroy(struct agent_image *image);

/* The address of a copy that is in the process already, or else of a new one. Fails as tracee_syscall does. */
long agent_image_place(const struct agent_image *image, struct tracee *tracee);
void agent_image_remove(const struct agent_image *image, struct tracee *tracee, uint64_t address);
/* Calls the entry point of the copy at `address`, on a stack of its own. */
long agent_image_call(const struct agent_image *image, struct tracee *tracee, uint64_t address, long request,
                      long argument);
