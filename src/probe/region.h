/* The memory that one object's probes get in a process: a header, the trampolines, and a log of the patches, by which
 * any later recorder can take them out. */
#pragma once

#include "probe/catalog.h"
#include "probe/survey.h"

/* One write to a process's code. */
struct change {
    uint64_t address;
    struct bytes old;
    struct bytes new;
    bool lingers; /* it is of a hook that unwinders need for as long as a stack holds a stub */
};

typedef VEC(struct change) change_list;

/* Processes that are related by fork share one. */
struct region {
    uint32_t users;
    const struct selection *selection;
    const struct plan *plan;
    struct address_range code; /* the object's mapping */
    struct address_range range;
    struct placement placement;
    struct buffer contents;
    address_list island_pages;
};

/* A region that a process has, read from its memory. */
struct found_region {
    uint64_t address;
    struct region_header header;
    struct buffer contents;
};

typedef VEC(struct found_region) found_regions;

struct region_request {
    const struct selection *selection;
    const struct plan *plan;
    const struct surveyed_code *code;
    uint64_t bias;
    const struct agent_probes *state;
    const struct survey *survey;
    /* The process's code is to be seen as it will be without these. */
    const change_list *undone;
};

/* The room that it needs. */
uint64_t region_size(const struct region_request *request);
struct region *region_create(const struct region_request *request, uint64_t address);
void region_release(struct region *region);
/* Appends its patches, in the order in which they are applied. */
void region_list_changes(const struct region *region, change_list *changes);

void found_regions_read(found_regions *regions, pid_t tid, const struct agent_probes *state);
void found_regions_deinit(found_regions *regions);
void found_region_list_changes(const struct found_region *region, change_list *changes);
void found_region_list_island_pages(const struct found_region *region, address_list *pages);
