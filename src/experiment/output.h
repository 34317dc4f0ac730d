/* The file that chunks are appended to, and the locks that let a recorder and other commands share it. */
#pragma once

#include "base/cursor.h"
#include "util/error.h"

struct output {
    char *path;
    int fd;
    bool is_regular;
    bool was_created; /* by us, so it may be removed again */
    uint64_t end;     /* of the chunks known to be whole; 0 while the old contents still stand */
};

enum output_mode {
    OUTPUT_NEW,     /* fails with EEXIST if the file exists */
    OUTPUT_REPLACE, /* an existing file keeps its contents until the first append */
    OUTPUT_EXTEND,  /* the file must be an experiment */
};

MUST_USE struct error *output_open(struct output *output, const char *path, enum output_mode mode);
void output_close(struct output *output);
/* Closes it, and removes the file if output_open made it. */
void output_discard(struct output *output);

/* Appends whole chunks under the lock, after trimming a torn tail. Unless told to `wait`, it fails with EAGAIN, having
 * written nothing, while another command holds the lock. */
MUST_USE struct error *output_append(struct output *output, struct bytes chunks, bool wait);

/* If the file has been deleted while it was open, writes it again under its name. `was_moved` tells that it
 * lives on under another. */
MUST_USE struct error *output_restore(const struct output *output, bool *was_moved);

/* Whether a recorder has the file that `fd` refers to open. */
bool output_is_being_recorded(int fd);
