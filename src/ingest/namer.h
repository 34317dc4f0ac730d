/* Names frames on a thread of its own, so that loading debug information never holds up the draining of rings.
 * All of these functions are for the one thread that owns the writer. */
#pragma once

#include "ingest/notices.h"
#include "object/object.h"

struct namer;

struct namer *namer_create(void);
/* Drops what is still unnamed. */
void namer_destroy(struct namer *namer);

/* Asks for a frame's name. `object` is NULL for the kernel. */
void namer_request(struct namer *namer, uint32_t frame, struct object *object, struct object_offset offset);
/* Takes the object over, and destroys it once its frames have been named. */
void namer_retire(struct namer *namer, struct object *object);
/* Sets the thread to work on the requests made so far. */
void namer_wake(struct namer *namer);
/* Waits until every request is answered, or for `patience`. Returns whether they are. */
bool namer_wait(struct namer *namer, uint64_t patience);
/* Writes the names and warnings that are ready. */
void namer_collect(struct namer *namer, struct notices *notices);
