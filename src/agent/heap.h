/* The hooks on allocators. */
#pragma once

#include "agent/hook.h"
#include "wire/heap.h"

/* Routines. The first records every call, and the other two take samples. */
void probe_heap(void);
void probe_heap_sample(void);
void probe_heap_sample_free(void);

struct heap_request {
    uint64_t size;
    uint64_t old_block; /* that is to be resized, or 0 */
};

struct heap_request heap_read_request(enum heap_form form, const uint64_t *arguments);

/* What the `values` of an allocator's pending call hold. */
enum { CALL_FORM, CALL_SIZE, CALL_FIRST_ARGUMENT, CALL_EXTRA, CALL_RESIZED_BLOCK, CALL_POINTS };

/* Asks to hear of an allocator's return. NULL if that cannot be. */
struct pending_call *heap_await(struct wire_seat *seat, struct probe_registers *registers, enum heap_form form,
                                return_handler *on_return);
/* The block that a call gave, whose address is 0 if there is none. */
struct heap_payload heap_read_result(const struct pending_call *call, uint64_t result, bool was_left);

/* A realloc to no bytes frees the block, and gives nothing. */
static inline bool heap_resize_has_failed(struct heap_payload block, bool was_left)
{
    return !block.address && (block.size || was_left);
}

void heap_enter_mmap(struct wire_seat *seat, struct probe_registers *registers);
