/* Finds room for islands in the gaps of an address space, in as few pages as it can. */
#pragma once

#include "probe/plan.h"

/* Adds an island that leads to `target`, at one of `count` addresses from `lowest` on. Gives its address, or 0 if none
 * is free. The placement's islands stay in order of address. */
uint64_t island_add(struct placement *placement, const struct plan_site *where, int64_t lowest, uint64_t count,
                    uint64_t target);
void island_remove(struct placement *placement, uint64_t address);
