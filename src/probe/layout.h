/* The regions that a process has, and how to get from one such layout to the next when its objects or the requests have
 * changed. */
#pragma once

#include "probe/region.h"

/* It never changes. The agent knows it by its ID, which a child of fork inherits with the probes. */
struct layout {
    uint64_t id;
    uint32_t users;
    VEC(struct region *) regions;
    VEC(struct wire_module) modules; /* that the agent has been told of */
};

void layout_release(struct layout *layout);
/* Roughly the bytes that it holds. */
size_t layout_memory(const struct layout *layout);

struct revision_request {
    struct catalog *catalog;
    pid_t pid;
    const struct agent_probes *state;
    const struct layout *old; /* may be NULL */
    uint64_t id;              /* for the new one */
    /* Threads are going to be stopped, so probes can be taken out, and what earlier recorders left can be used.
     * Otherwise only new objects get probes. */
    bool is_live;
    void *context;
    /* For each region that is new. */
    void (*on_region)(void *context, const struct region *region, const struct mapping_report *report);
};

struct revision {
    struct layout *layout;
    struct buffer orders; /* all that comes before the patches, without ORDER_END */
    change_list undone;
    change_list applied;
    address_list retired;       /* the regions of what is undone */
    VEC(struct region *) added; /* borrowed from `layout` */
    bool has_probes;            /* beyond hooks */
    bool is_void;               /* nothing has changed */
};

/* Returns false if the process has gone. Call revision_deinit whatever it returns. */
bool revision_init(struct revision *revision, const struct revision_request *request);
void revision_deinit(struct revision *revision);

/* `data` is for an order that has bytes. */
void order_append(struct buffer *orders, struct order order, const void *data);
