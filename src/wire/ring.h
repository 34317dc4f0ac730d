/* A ring of records in shared memory, from one thread of the target to the recorder.
 *
 * A record is visible once it is whole, so a writer may be killed at any point. The reader trusts nothing that it
 * finds in the ring: the target can overwrite all of it. */
#pragma once

#include <stdatomic.h>

#include "base/cursor.h"

enum { RING_SIZE = 512 * 1024, RING_UNIT = 16, RING_PADDING = 0 };

/* Positions count bytes from the beginning of time. Each side has a cache line of its own. */
struct ring_control {
    _Alignas(64) _Atomic uint64_t head;
    _Alignas(64) _Atomic uint64_t tail;
    /* The reader's word that this thread has ended, for one that could not say so itself. */
    _Atomic int32_t ended_writer;
};

/* The payload follows. A record never wraps: one of the kind RING_PADDING fills the end of the ring instead. */
struct record_header {
    uint16_t kind;
    uint16_t units; /* the size of the whole record */
    uint32_t value; /* its meaning depends on the kind */
    uint64_t stamp;
};

struct ring_writer {
    struct ring_control *control;
    uint8_t *data;
    uint64_t head;
    uint64_t limit; /* up to here, the ring is known to be free and does not wrap */
};

static inline size_t ring_record_size(size_t payload_size)
{
    return (sizeof(struct record_header) + payload_size + RING_UNIT - 1) & ~(size_t)(RING_UNIT - 1);
}

/* How many bytes are free, though perhaps not in one piece. */
size_t ring_room(const struct ring_writer *writer);
/* The slow part of ring_reserve. */
bool ring_make_room(struct ring_writer *writer, size_t size);

/* Room for a record, or NULL if the ring is too full. */
static inline struct record_header *ring_reserve(struct ring_writer *writer, size_t payload_size)
{
    size_t size = ring_record_size(payload_size);
    if (unlikely(writer->head + size > writer->limit) && !ring_make_room(writer, size))
        return NULL;
    return (struct record_header *)(writer->data + writer->head % RING_SIZE);
}

/* Publishes the record, whose payload may be smaller than what was reserved. */
static inline void ring_commit(struct ring_writer *writer, struct record_header *record, size_t payload_size)
{
    size_t size = ring_record_size(payload_size);
    record->units = (uint16_t)(size / RING_UNIT);
    writer->head += size;
    atomic_store_explicit(&writer->control->head, writer->head, memory_order_release);
}

struct ring_reader {
    struct ring_control *control;
    const uint8_t *data;
    uint64_t tail;
    bool is_damaged; /* for good: it gives no more records */
};

struct ring_record {
    struct record_header header;
    struct bytes payload; /* in the ring, rounded up to whole units */
};

/* Finds the oldest record, and leaves it in the ring. */
bool ring_peek(struct ring_reader *reader, struct ring_record *record);
/* Gives the room of the record that was last peeked at back to the writer. */
void ring_consume(struct ring_reader *reader, const struct ring_record *record);
