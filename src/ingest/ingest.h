/* Turns what a collector sees (mappings, addresses) into the objects, frames and stacks of an experiment, each stored
 * once, and has the frames named in the background. For one thread. */
#pragma once

#include "ingest/address_space.h"

struct ingest {
    struct writer *writer;
    struct notices notices;
    struct namer *namer;
    struct objects objects;
    struct id_map stacks; /* by parent and frame */
    struct known_object *kernel;
};

void ingest_init(struct ingest *ingest, struct writer *writer);
/* Every address space must have been cleared. */
void ingest_deinit(struct ingest *ingest);

/* Opens the object if need be, and adds the mapping to `space` and to the file. `process` is a row's ID; with 0, the
 * file gets no row. */
void ingest_mapping(struct ingest *ingest, struct address_space *space, uint32_t process, uint64_t time,
                    const struct mapping_report *report);

/* Likewise for those that /proc lists for a thread. */
void ingest_scan_mappings(struct ingest *ingest, struct address_space *space, uint32_t process, pid_t tid,
                          uint64_t time);

/* These give the ID of a frame. */
uint32_t ingest_frame(struct ingest *ingest, struct address_space *space, struct run_address address);
uint32_t ingest_kernel_frame(struct ingest *ingest, struct run_address address);
uint32_t ingest_marker(struct ingest *ingest, const char *name);

/* The ID of the stack that has `frame` on top of `parent`, which is 0 for an outermost frame. */
uint32_t ingest_stack(struct ingest *ingest, uint32_t parent, uint32_t frame);

/* Writes out all that has gathered, with the names that are ready. */
MUST_USE struct error *ingest_flush(struct ingest *ingest);
