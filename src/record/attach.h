/* The running processes that a recording is attached to. */
#pragma once

#include "os/process.h"
#include "record/tasks.h"

struct attachment {
    pid_list pids;
    char name[64];         /* of the first */
    size_t other_children; /* that were running, and are not among them */
};

/* Fails, with the remedy, unless each is a live process that we may inspect. A thread's ID stands for its process. */
MUST_USE struct error *attachment_init(struct attachment *attachment, const pid_list *pids, bool with_descendants);
void attachment_deinit(struct attachment *attachment);

/* Whether any of them is still among the tasks. */
bool attachment_is_alive(const struct attachment *attachment, const struct tasks *tasks);
