#include "wire/ring.h"

size_t ring_room(const struct ring_writer *writer)
{
    uint64_t used = writer->head - atomic_load_explicit(&writer->control->tail, memory_order_acquire);
    return used < RING_SIZE ? RING_SIZE - used : 0;
}

bool ring_make_room(struct ring_writer *writer, size_t size)
{
    size_t room = ring_room(writer);
    size_t to_end = RING_SIZE - writer->head % RING_SIZE;
    if (size > to_end && room >= to_end) {
        struct record_header *padding = (struct record_header *)(writer->data + writer->head % RING_SIZE);
        padding->kind = RING_PADDING;
        ring_commit(writer, padding, to_end - sizeof *padding);
        room -= to_end;
        to_end = RING_SIZE;
    }
    writer->limit = writer->head + MIN(room, to_end);
    return writer->head + size <= writer->limit;
}

static bool parse_record(const struct ring_reader *reader, uint64_t available, struct ring_record *record)
{
    size_t offset = reader->tail % RING_SIZE;
    struct cursor cursor = cursor_over((struct bytes){reader->data + offset, MIN(available, RING_SIZE - offset)});
    record->header.kind = cursor_u16(&cursor);
    record->header.units = cursor_u16(&cursor);
    record->header.value = cursor_u32(&cursor);
    record->header.stamp = cursor_u64(&cursor);
    record->payload = cursor_bytes(&cursor, ((uint64_t)record->header.units - 1) * RING_UNIT);
    return available <= RING_SIZE && !cursor.failed;
}

bool ring_peek(struct ring_reader *reader, struct ring_record *record)
{
    uint64_t head = atomic_load_explicit(&reader->control->head, memory_order_acquire);
    while (!reader->is_damaged && reader->tail != head) {
        if (!parse_record(reader, head - reader->tail, record))
            reader->is_damaged = true;
        else if (record->header.kind != RING_PADDING)
            return true;
        else
            ring_consume(reader, record);
    }
    return false;
}

void ring_consume(struct ring_reader *reader, const struct ring_record *record)
{
    reader->tail += (uint64_t)record->header.units * RING_UNIT;
    atomic_store_explicit(&reader->control->tail, reader->tail, memory_order_release);
}
