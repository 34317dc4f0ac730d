#include "unit.h"

#include "wire/ring.h"

struct fixture {
    struct ring_control control;
    struct ring_writer writer;
    struct ring_reader reader;
    _Alignas(RING_UNIT) uint8_t data[RING_SIZE];
};

static struct fixture *fresh_ring(void)
{
    static struct fixture ring;
    memset(&ring, 0, sizeof ring);
    ring.writer = (struct ring_writer){&ring.control, ring.data};
    ring.reader = (struct ring_reader){&ring.control, ring.data};
    return &ring;
}

/* The payload is `size` times the low byte of `number`. */
static bool put(struct fixture *ring, uint64_t number, size_t size)
{
    struct record_header *record = ring_reserve(&ring->writer, size);
    if (!record)
        return false;
    *record = (struct record_header){.kind = 1, .value = (uint32_t)size, .stamp = number};
    memset(record + 1, (uint8_t)number, size);
    ring_commit(&ring->writer, record, size);
    return true;
}

static bool take(struct fixture *ring, uint64_t number)
{
    struct ring_record record;
    if (!ring_peek(&ring->reader, &record))
        return false;
    size_t size = record.header.value;
    assert_int_equal(record.header.stamp, number);
    assert_in_range(record.payload.size, size, size + RING_UNIT - 1);
    if (size) {
        assert_int_equal(record.payload.data[0], (uint8_t)number);
        assert_int_equal(record.payload.data[size - 1], (uint8_t)number);
    }
    ring_consume(&ring->reader, &record);
    return true;
}

static void records_of_any_size_come_out_whole_and_in_order(void **state)
{
    struct fixture *ring = fresh_ring();
    uint64_t seed = 1;
    uint64_t written = 0;
    uint64_t read = 0;
    for (int step = 0; step < 50000; step++) {
        if (next_random(&seed) % 100 < (step / 5000 % 2 ? 40U : 60U))
            written += put(ring, written, next_random_of_any_width(&seed) % (RING_SIZE / 8));
        else
            read += take(ring, read);
    }
    while (take(ring, read))
        read++;
    assert_int_equal(read, written);
    assert_true(ring->writer.head > 100 * (uint64_t)RING_SIZE);
    assert_false(ring->reader.is_damaged);
}

static void a_full_ring_refuses_until_it_is_read(void **state)
{
    struct fixture *ring = fresh_ring();
    uint64_t count = 0;
    while (put(ring, count, 0))
        count++;
    assert_int_equal(count, RING_SIZE / RING_UNIT);
    assert_true(take(ring, 0));
    assert_true(put(ring, count, 0));
    assert_false(put(ring, count, 0));
}

static void an_unfinished_record_is_not_seen(void **state)
{
    struct fixture *ring = fresh_ring();
    ring_reserve(&ring->writer, 100)->kind = 1;
    assert_false(take(ring, 0));
    assert_false(ring->reader.is_damaged);
}

static void garbage_never_leads_outside_the_ring(void **state)
{
    uint64_t seed = 2;
    int damaged = 0;
    for (int round = 0; round < 300; round++) {
        struct fixture *ring = fresh_ring();
        for (uint64_t i = 0; i < 50; i++)
            put(ring, i, next_random(&seed) % 64);
        for (int i = 0; i < 20; i++)
            ring->data[next_random(&seed) % ring->writer.head] = (uint8_t)next_random(&seed);
        if (round % 2)
            ring->control.head = next_random_of_any_width(&seed);
        for (struct ring_record record; ring_peek(&ring->reader, &record); ring_consume(&ring->reader, &record))
            if (record.payload.size)
                assert_in_range(record.payload.data - ring->data, 0, RING_SIZE - record.payload.size);
        damaged += ring->reader.is_damaged;
    }
    assert_true(damaged > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_of_any_size_come_out_whole_and_in_order),
        cmocka_unit_test(a_full_ring_refuses_until_it_is_read),
        cmocka_unit_test(an_unfinished_record_is_not_seen),
        cmocka_unit_test(garbage_never_leads_outside_the_ring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
