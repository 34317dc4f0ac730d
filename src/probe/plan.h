/* Plans how functions are diverted through trampolines, and turns a plan into bytes for one process. It never touches a
 * process itself.
 *
 * A trampoline is a prelude, which is the caller's, then the instructions that the patch has displaced, then a jump
 * back. Only an entry from outside runs the prelude: a function's own branches to its first bytes do not. */
#pragma once

#include "probe/functions.h"
#include "util/buffer.h"
#include "util/id_map.h"

struct site_request {
    struct function function;
    uint32_t prelude_size;
    uint32_t entry; /* where in the prelude control arrives */
};

struct plan_options {
    bool allows_traps;
    /* Link addresses that control may still arrive at, from the trampolines of an earlier plan. */
    const uint64_t *kept;
    size_t kept_count;
};

struct plan;

/* No two requests have the same address. They are known by their index from here on. */
struct plan *plan_create(struct function_index *index, const struct site_request *requests, size_t count,
                         struct plan_options options);
void plan_destroy(struct plan *plan);
/* The room that its trampolines take. */
size_t plan_code_size(const struct plan *plan);
/* Appends the link addresses that its trampolines jump back to. */
typedef VEC(uint64_t) address_list;
void plan_list_returns(const struct plan *plan, address_list *addresses);

struct address_range {
    uint64_t start;
    uint64_t end;
};

/* What is known of the process. The same site gives the same bytes. */
struct plan_site {
    uint64_t bias;         /* run-time address minus link address */
    uint64_t code_address; /* where the trampolines go: within 2 GiB of all of the object */
    /* Where a page for an island may go, in rising order. */
    const struct address_range *gaps;
    size_t gap_count;
    void *context;
    /* Optional. A function whose code is not as it is in the file is refused. */
    size_t (*read_memory)(void *context, uint64_t address, void *data, size_t size);
    void (*write_prelude)(void *context, size_t request, uint64_t address, uint8_t *code);
};

/* One write to the object's code. */
struct patch {
    uint64_t address;
    uint32_t size;
    uint32_t position; /* in the placement's `bytes`: the old ones, then the new */
};

/* A jump whose displacement is partly the bytes that follow it lands where it must: on an island, a far jump in a page
 * of its own. Islands may share a page, and may straddle two. */
enum { ISLAND_SIZE = 14 };
struct island {
    uint64_t address;
    uint8_t code[ISLAND_SIZE];
};

/* A thread that has run into the breakpoint at `address` is to go on at `target`. */
struct trap {
    uint64_t address;
    uint64_t target;
};

/* A zeroed one is empty. */
struct placement {
    const struct plan *plan;
    uint64_t bias;
    uint64_t code_address;
    struct buffer code;
    VEC(struct island) islands;
    VEC(struct trap) traps;
    /* With all of the above in place, the program is right after any number of these have been applied in order, and so
     * when they are undone in reverse. */
    VEC(struct patch) patches;
    struct buffer bytes;
    VEC(const char *) refusals; /* by request: NULL, or why it has no probe, as a clause */
    struct id_map by_waypoint;  /* from the address of a jump outside the trampolines to the site that owns it */
};

/* The plan must outlive the placement. */
void placement_init(struct placement *placement, const struct plan *plan, const struct plan_site *site);
void placement_deinit(struct placement *placement);

/* Where a thread that stands at `pc` must go before the patches are applied: `pc`, unless it is about to be overwritten
 * or to run into what is. */
uint64_t placement_shelter(const struct placement *placement, uint64_t pc);

/* What a thread at some pc would be doing if there were no patches. */
struct origin {
    size_t request;
    uint64_t pc;
    uint32_t pushed; /* bytes that the stack holds beyond what it would there */
    bool is_in_prelude;
    uint32_t prelude_offset;
};

/* For a pc in the trampolines, on an island, or on a jump that a patch has put anywhere but at a function's start. */
bool placement_origin(const struct placement *placement, uint64_t pc, struct origin *origin);
