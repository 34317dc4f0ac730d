/* What is needed while a plan is placed. Addresses are link addresses, unless they are called run-time ones. */
#pragma once

#include "probe/plan_private.h"

enum { CHECKED_PAGE_SIZE = 4096 };

struct placer {
    struct placement *placement;
    const struct plan *plan;
    const struct plan_site *where;
    bool *is_usable;         /* by site: its code is as in the file, and its trampoline is written */
    struct id_map new_bytes; /* from a patched address that a pun may take in to its place in the placement's bytes */
    /* The page of the process that was last read. */
    uint64_t page_address;
    size_t page_size;
    uint8_t page[CHECKED_PAGE_SIZE];
};

/* Whether the process has the file's bytes there. */
bool placer_is_original(struct placer *placer, uint64_t start, uint64_t end);
/* Adds a patch, and gives its new bytes, which start out as the old ones and are valid until the next one. */
uint8_t *placer_add_patch(struct placer *placer, uint64_t start, uint64_t end);
/* Adds all of a site's patches. Its entry jump leads to the run-time address `target`. */
void placer_patch_site(struct placer *placer, const struct site *site, enum entry_form form, uint64_t target);
void placer_add_waypoint(struct placer *placer, const struct site *site, uint64_t run_address);
/* Due after all other sites have their patches. */
void placer_place_puns(struct placer *placer);

/* The run-time address where a site's prelude is entered. */
static inline uint64_t placer_entry(const struct placer *placer, const struct site *site)
{
    return placer->where->code_address + site->offset + site->request.entry;
}

static inline size_t placer_site_number(const struct placer *placer, const struct site *site)
{
    return (size_t)(site - placer->plan->sites.items);
}
