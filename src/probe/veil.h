/* Makes a sample of a probed process look as it would without probes, so that it can be unwound. */
#pragma once

#include "probe/layout.h"
#include "unwind/walk.h"

/* How to unwind the agent's own frames, in any process. A zeroed one can be deinitialised. */
struct agent_tables {
    struct object *object;
    struct unwind_module *module; /* NULL if the file could not be read */
    struct rule_cache *cache;
    void *memory;
};

/* `fd` stays the caller's. */
void agent_tables_init(struct agent_tables *tables, int fd, const char *path);
void agent_tables_deinit(struct agent_tables *tables);

/* What is known of one process. The caller sets the first six fields, and zeroes the rest. */
struct veil {
    pid_t tid;
    const struct layout *layout;
    struct address_range agent;
    const struct agent_tables *tables;
    struct stub_pool pool;
    const struct wire_desk *desk; /* may be NULL */

    struct id_map known_stubs; /* by index, into `return_addresses` */
    address_list return_addresses;
};

void veil_deinit(struct veil *veil);
/* Puts real return addresses in place of those of stubs, in a piece of a stack. */
void veil_lift_stack(struct veil *veil, uint8_t *bytes, size_t size);
/* If the thread is in a trampoline, a stub or a routine of the agent, takes it to the place in the program that this
 * stands for. Returns whether it was in the probe's own code. `stack` has not been lifted. */
bool veil_lift_registers(struct veil *veil, struct registers *registers, struct stack_window stack);

/* Whether `address` is where a stub's call returns to. */
static inline bool stub_returned_to(const struct stub_pool *pool, uint64_t address, uint64_t *index)
{
    uint64_t offset = address - stub_address(pool->code, 0);
    if (offset >= pool->count * STUB_SIZE || offset % STUB_SIZE != STUB_CALL_END)
        return false;
    *index = offset / STUB_SIZE;
    return true;
}

/* The address of the word that holds a stub's real return address. */
static inline uint64_t stub_return_word(const struct stub_pool *pool, uint64_t index)
{
    return pool->data + index * sizeof(struct stub_data) + offsetof(struct stub_data, return_address);
}
