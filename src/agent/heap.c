/* Records every allocation and free. Of allocators that call one another, the outermost counts. */
#include "agent/heap.h"

#include <sys/mman.h>

static uint64_t saturating_product(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

struct heap_request heap_read_request(enum heap_form form, const uint64_t *arguments)
{
    switch (form) {
    case HEAP_CALLOC:
        return (struct heap_request){saturating_product(arguments[0], arguments[1])};
    case HEAP_MEMALIGN:
        return (struct heap_request){arguments[1]};
    case HEAP_POSIX_MEMALIGN:
        return (struct heap_request){arguments[2]};
    case HEAP_REALLOC:
    case HEAP_XALLOCX:
        return (struct heap_request){arguments[1], arguments[0]};
    case HEAP_REALLOCARRAY:
        return (struct heap_request){saturating_product(arguments[1], arguments[2]), arguments[0]};
    default:
        return (struct heap_request){arguments[0]};
    }
}

struct pending_call *heap_await(struct wire_seat *seat, struct probe_registers *registers, enum heap_form form,
                                return_handler *on_return)
{
    struct pending_call *call = hook_await_return(seat, registers, on_return);
    if (likely(call)) {
        struct heap_request request = heap_read_request(form, registers->arguments);
        call->values[CALL_FORM] = form;
        call->values[CALL_SIZE] = request.size;
        call->values[CALL_FIRST_ARGUMENT] = registers->arguments[0];
        call->values[CALL_EXTRA] = registers->arguments[2];
        call->values[CALL_RESIZED_BLOCK] = request.old_block;
    }
    return call;
}

struct heap_payload heap_read_result(const struct pending_call *call, uint64_t result, bool was_left)
{
    const uint64_t *values = call->values;
    struct heap_payload block = {result, values[CALL_SIZE]};
    if (unlikely(was_left)) {
        block.address = 0;
    } else if (values[CALL_FORM] == HEAP_POSIX_MEMALIGN) {
        block.address = (int)result == 0 ? *(const uint64_t *)values[CALL_FIRST_ARGUMENT] : 0;
    } else if (unlikely(values[CALL_FORM] == HEAP_XALLOCX)) {
        block.address = result >= block.size ? values[CALL_FIRST_ARGUMENT] : 0;
        block.size += block.address ? MIN(result - block.size, values[CALL_EXTRA]) : 0;
    }
    return block;
}

static void on_allocated(struct wire_seat *seat, const struct pending_call *call, uint64_t result, bool was_left)
{
    struct heap_payload block = heap_read_result(call, result, was_left);
    bool resizes = call->values[CALL_RESIZED_BLOCK];
    if (likely(block.address))
        hook_write(seat, resizes ? HEAP_EVENT_RESIZED : HEAP_EVENT_ALLOCATED, &block,
                   offsetof(struct heap_payload, points), &call->place);
    else if (resizes)
        hook_write(seat, heap_resize_has_failed(block, was_left) ? HEAP_EVENT_NOT_RESIZED : HEAP_EVENT_RESIZED, NULL, 0,
                   NULL);
}

static void on_mapped(struct wire_seat *seat, const struct pending_call *call, uint64_t result, bool was_left)
{
    if (!was_left && result != (uint64_t)MAP_FAILED)
        hook_write(seat, HEAP_EVENT_MAPPED, &(struct heap_payload){result, call->values[CALL_SIZE]},
                   offsetof(struct heap_payload, points), &call->place);
}

void heap_enter_mmap(struct wire_seat *seat, struct probe_registers *registers)
{
    if (!(registers->arguments[3] & MAP_ANONYMOUS) || hook_is_within(seat, registers, on_mapped))
        return;
    struct pending_call *call = hook_await_return(seat, registers, on_mapped);
    if (call)
        call->values[CALL_SIZE] = registers->arguments[1];
}

static void give_up(struct wire_seat *seat, enum heap_event_kind kind, uint64_t address)
{
    if (address)
        hook_write(seat, kind, &address, sizeof address, NULL);
}

__attribute__((used)) static void on_entry(struct probe_registers *registers)
{
    uint32_t form;
    struct wire_seat *seat = hook_begin(registers, &form);
    if (unlikely(!seat))
        return;
    if (form == HEAP_FREE) {
        give_up(seat, HEAP_EVENT_FREED, registers->arguments[0]);
    } else if (seat->pending_count && hook_is_within(seat, registers, on_allocated)) {
        return;
    } else if (unlikely(form == HEAP_MMAP)) {
        heap_enter_mmap(seat, registers);
    } else {
        const struct pending_call *call = heap_await(seat, registers, form, on_allocated);
        if (likely(call))
            give_up(seat, HEAP_EVENT_RESIZING, call->values[CALL_RESIZED_BLOCK]);
    }
}
ARCH_DEFINE_ROUTINE(probe_heap, on_entry);
