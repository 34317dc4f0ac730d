/* The executable mappings of one process, as they stand at the time that ingestion has reached. A zeroed one is
 * empty. */
#pragma once

#include "ingest/objects.h"

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    struct known_object *known;
    uint64_t bias; /* run-time address minus link address */
    bool can_unwind;
};

struct address_space {
    VEC(struct mapping) mappings; /* sorted, and apart */
    size_t last_found;
    uint32_t generation; /* changes when an address may have come to mean something else */
};

/* Empties it, and frees its memory. */
void address_space_clear(struct address_space *space, struct objects *objects);
/* `space` is empty. */
void address_space_copy(struct address_space *space, const struct address_space *parent, struct objects *objects);
/* Replaces whatever the mapping overlaps. Returns false if it was there already. */
bool address_space_map(struct address_space *space, struct mapping mapping, struct objects *objects);
/* NULL if nothing is mapped there. Valid until the next change. */
const struct mapping *address_space_find(struct address_space *space, struct run_address address);

static inline struct object_offset mapping_offset_of(const struct mapping *mapping, struct run_address address)
{
    return (struct object_offset){address.value - mapping->start + mapping->offset};
}
