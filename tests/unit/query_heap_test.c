/* Random heaps are stored and played again, beside a model that keeps every block. */
#include "query_fixture.h"

#include "ingest/heap_trace.h"
#include "query/heap_replay.h"

enum { SITES = 5, MAX_LIVE = 300, STEPS = 100000 };

struct sums {
    uint32_t stacks[SITES];
    uint64_t leaked[SITES];
    uint64_t at_peak[SITES];
};

static void add_up(void *context, enum event_kind kind, const struct event *event)
{
    struct sums *sums = context;
    for (size_t i = 0; i < SITES; i++)
        if (sums->stacks[i] == event->stack)
            (kind == EVENT_LEAKED ? sums->leaked : sums->at_peak)[i] += event->values[HEAP_VALUE_BYTES];
}

static void play_model(struct heap_trace *trace, uint32_t thread, uint64_t seed, struct time_range range,
                       struct sums *sums)
{
    struct {
        uint64_t bytes;
        uint32_t slot;
        size_t site;
    } live[MAX_LIVE] = {0};
    uint64_t bytes = 0;
    uint64_t peak = 0;
    for (uint64_t time = 0; time < STEPS * HEAP_TICK; time += HEAP_TICK) {
        __typeof__(*live) *block = &live[next_random(&seed) % MAX_LIVE];
        if (block->bytes) {
            heap_trace_free(trace, block->slot, time);
            sums->leaked[block->site] -= block->bytes;
            bytes -= block->bytes;
            block->bytes = 0;
        } else {
            block->site = next_random(&seed) % SITES;
            struct heap_allocation allocation = {heap_trace_site(trace, thread, sums->stacks[block->site]),
                                                 1 + next_random(&seed) % 5000, 1 + next_random(&seed) % 3};
            block->slot = heap_trace_allocate(trace, &allocation, time);
            block->bytes = allocation.size * allocation.count;
            sums->leaked[block->site] += block->bytes;
            bytes += block->bytes;
        }
        if (bytes > peak && time + HEAP_TICK >= range.from && time < range.to) {
            peak = bytes;
            memcpy(sums->at_peak, sums->leaked, sizeof sums->leaked);
        }
        if (next_random(&seed) % STEPS == 0)
            heap_trace_flush(trace, HEAP_GOES_ON, time);
    }
    heap_trace_flush(trace, seed % 2 ? HEAP_EXITED : HEAP_GOES_ON, STEPS * HEAP_TICK);
}

static void leaks_and_the_peak_are_those_of_the_model(void **state)
{
    static const char *const NAMES[SITES] = {"a", "b", "c", "d", "e"};
    for (uint64_t seed = 0; seed < 12; seed++) {
        SCOPED(fixture_deinit) struct fixture fixture = fixture_begin();
        struct sums expected = {0};
        for (size_t i = 0; i < SITES; i++)
            expected.stacks[i] = fixture_add_stack(&fixture, NAMES[i]);
        struct sums found = expected;
        uint64_t from = seed * 7000 * HEAP_TICK;
        struct time_range range = {from, seed ? from + seed * seed * HEAP_TICK : TIME_NEVER};
        SCOPED(heap_trace_deinit) struct heap_trace trace;
        heap_trace_init(&trace, fixture.writer, 1, fixture.process);
        trace.is_sampled = true;
        play_model(&trace, fixture.thread, seed, range, &expected);

        SCOPED(experiment_release) struct experiment *experiment = NULL;
        assert_ok(experiment_open(fixture_finish(&fixture), &experiment));
        assert_ok(heap_reduce(experiment, range, (struct event_sink){&found, add_up}));
        assert_memory_equal(found.leaked, expected.leaked, sizeof found.leaked);
        assert_memory_equal(found.at_peak, expected.at_peak, sizeof found.at_peak);
    }
}

static void malformed_rows_are_refused(void **state)
{
#define BYTES(literal)                                  \
    {                                                   \
        (const uint8_t *)(literal), sizeof(literal) - 1 \
    }
    static const struct heap_row ROWS[] = {
        {.sites = BYTES("\x7f\x00")},
        {.sites = BYTES("\x01\x7e")},
        {.sites = BYTES("\x01\x00"), .steps = BYTES("\x02"), .delays = BYTES("\x00"), .sizes = BYTES("\x01")},
        {.sites = BYTES("\x01\x00"), .steps = BYTES("\x00"), .delays = BYTES("\x00")},
        {.sites = BYTES("\x01\x00"), .steps = BYTES("\x00"), .delays = BYTES("\x09"), .sizes = BYTES("\x01")},
        {.sites = BYTES("\x01\x00"), .steps = BYTES("\x00\x01\x01"), .delays = BYTES("\0\0\0"), .sizes = BYTES("\x01")},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        SCOPED(fixture_deinit) struct fixture fixture = fixture_begin();
        writer_add_heap(fixture.writer, &ROWS[i]);
        SCOPED(experiment_release) struct experiment *experiment = NULL;
        assert_ok(experiment_open(fixture_finish(&fixture), &experiment));
        struct sums sums = {0};
        struct event_sink sink = {&sums, add_up};
        assert_error_mentions(heap_reduce(experiment, (struct time_range){0, TIME_NEVER}, sink), "malformed");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leaks_and_the_peak_are_those_of_the_model),
        cmocka_unit_test(malformed_rows_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
