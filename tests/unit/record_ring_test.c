#include "unit.h"

#include "record/perf_record.h"
#include "record/perf_ring.h"

enum { RINGS = 3, RING_SIZE = 1024, MAX_WORDS = 12 };

struct fake_ring {
    struct perf_event_mmap_page control;
    uint64_t words[RING_SIZE / 8];
};

/* Writes a record as the kernel would, unless it has no room. Every word of its body is the time. */
static bool put(struct fake_ring *ring, uint64_t time, size_t words)
{
    __u64 *head = &ring->control.data_head;
    if (*head + words * 8 - ring->control.data_tail > RING_SIZE)
        return false;
    for (size_t i = 0; i < words; i++, *head += 8)
        ring->words[*head % RING_SIZE / 8] = i ? time : PERF_RECORD_SWITCH | (uint64_t)words * 8 << 48;
    return true;
}

static void records_come_whole_in_time_order_and_none_is_early(void **state)
{
    static struct fake_ring fakes[RINGS];
    struct perf_ring rings[RINGS];
    for (uint32_t i = 0; i < RINGS; i++)
        rings[i] = (struct perf_ring){&fakes[i].control, (const uint8_t *)fakes[i].words, RING_SIZE, i};
    SCOPED(perf_merge_deinit) struct perf_merge merge = {0};
    uint64_t seed = 3;
    uint64_t written = 0;
    uint64_t read = 0;
    for (int pass = 0; pass < 2000; pass++) {
        for (uint64_t count = next_random(&seed) % 40; count > 0; count--)
            written += put(&fakes[next_random(&seed) % RINGS], written + 1, 4 + next_random(&seed) % (MAX_WORDS - 3));
        uint64_t until = read + next_random(&seed) % (written - read + 1);
        perf_merge_begin(&merge, rings, RINGS, until);
        for (struct bytes record; perf_merge_next(&merge, &record);) {
            struct cursor cursor = cursor_over(record);
            assert_int_equal(cursor_u64(&cursor) >> 48, record.size);
            for (read++; cursor_left(&cursor);)
                assert_int_equal(cursor_u64(&cursor), read);
        }
        assert_int_equal(read, until);
    }
    assert_true(read > 10000);
}

static void a_record_that_is_cut_short_is_refused(void **state)
{
    /* Header, IDs, time, stream, period, no call chain, no registers, and a stack of which 8 of 16 bytes are filled. */
    const uint64_t words[] = {PERF_RECORD_SAMPLE, 7 | UINT64_C(8) << 32, 99, 1, 1000, 0, 0, 16, 0xaa, 0xbb, 8};
    struct perf_record record;
    assert_true(perf_record_parse((struct bytes){(const uint8_t *)words, sizeof words}, &record));
    assert_true(record.pid == 7 && record.tid == 8 && record.time == 99 && record.sample.period == 1000);
    assert_int_equal(record.sample.stack.bytes.size, 8);
    for (size_t size = 0; size < sizeof words; size++)
        assert_false(perf_record_parse((struct bytes){(const uint8_t *)words, size}, &record));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_come_whole_in_time_order_and_none_is_early),
        cmocka_unit_test(a_record_that_is_cut_short_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
