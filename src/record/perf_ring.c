#include "record/perf_ring.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/min_heap.h"
#include "record/perf_record.h"

bool perf_ring_map(struct perf_ring *ring, int fd, uint32_t cpu, size_t size)
{
    size_t page = (size_t)getpagesize();
    void *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return false;
    *ring = (struct perf_ring){.control = memory, .data = (uint8_t *)memory + page, .size = size, .cpu = cpu};
    return true;
}

void perf_ring_unmap(struct perf_ring *ring)
{
    if (ring->control)
        munmap(ring->control, (size_t)getpagesize() + ring->size);
    ring->control = NULL;
}

/* Records are whole multiples of 8 bytes, so a word never wraps. */
static uint64_t word_at(const struct perf_ring *ring, uint64_t position)
{
    struct cursor cursor = cursor_over((struct bytes){ring->data, ring->size});
    cursor_seek(&cursor, position & (ring->size - 1));
    return cursor_u64(&cursor);
}

static size_t size_of_next(const struct perf_ring *ring)
{
    return word_at(ring, ring->tail) >> 48;
}

/* Whether the ring has another record for this pass. */
static bool peek(struct perf_ring *ring, uint64_t until)
{
    if (ring->tail == ring->head)
        return false;
    uint32_t type = (uint32_t)word_at(ring, ring->tail);
    ring->next_time = word_at(ring, ring->tail + perf_record_time_offset(type, size_of_next(ring)));
    return ring->next_time <= until;
}

DEFINE_MIN_HEAP(rings, struct perf_ring *, ->next_time)

void perf_merge_deinit(struct perf_merge *merge)
{
    vec_deinit(&merge->heap);
    buffer_deinit(&merge->unwrapped);
}

void perf_merge_begin(struct perf_merge *merge, struct perf_ring *rings, size_t count, uint64_t until)
{
    merge->until = until;
    for (struct perf_ring *ring = rings; ring < rings + count; ring++) {
        ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        ring->was_full = ring->size - (ring->head - ring->tail) < MIN((size_t)UINT16_MAX, ring->size / 4);
        if (peek(ring, until))
            vec_push(&merge->heap, ring);
    }
    rings_build(merge->heap.items, merge->heap.count);
}

static void release_lent(struct perf_merge *merge)
{
    struct perf_ring *ring = merge->heap.items[0];
    ring->tail += merge->lent;
    bool has_more = peek(ring, merge->until);
    /* The kernel reads this line for every record that it writes, so small records are given back in bulk. */
    if (!has_more || merge->lent > KIB || ring->tail % (64 * KIB) < merge->lent)
        __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
    if (!has_more)
        vec_swap_remove(&merge->heap, 0);
    rings_settle(merge->heap.items, merge->heap.count, 0);
    merge->lent = 0;
}

const struct perf_ring *perf_merge_next(struct perf_merge *merge, struct bytes *record)
{
    if (merge->lent)
        release_lent(merge);
    if (merge->heap.count == 0)
        return NULL;

    const struct perf_ring *ring = merge->heap.items[0];
    size_t size = merge->lent = size_of_next(ring);
    size_t start = ring->tail & (ring->size - 1);
    *record = (struct bytes){ring->data + start, size};
    if (size > ring->size - start) {
        merge->unwrapped.size = 0;
        buffer_append(&merge->unwrapped, ring->data + start, ring->size - start);
        buffer_append(&merge->unwrapped, ring->data, size - (ring->size - start));
        *record = buffer_bytes(&merge->unwrapped);
    }
    return ring;
}
