/* The statistics of calls, from records to profile, against a model that keeps every call. */
#include "call_fixture.h"

#include "views/summary_calls.h"

enum { USED_PROBES = 6, MAX_DEPTH = 12 };

struct model_function {
    VEC(uint64_t) durations;
    uint64_t self;
    uint64_t total;
    uint64_t max;
    uint64_t max_start;
};

struct model {
    struct model_function functions[USED_PROBES];
    uint64_t seed;
    uint64_t time;
    record_list records[THREAD_COUNT];
};

static uint64_t pass_time(struct model *model)
{
    uint64_t time = next_random(&model->seed) % (next_random(&model->seed) % 200 ? 300 : 30 * MILLISECOND);
    model->time += time;
    return time;
}

/* `callers` has a bit for each function that is running. */
static void make_call(struct model *model, size_t thread, uint64_t depth, unsigned callers)
{
    uint32_t probe = next_random(&model->seed) % USED_PROBES;
    struct model_function *function = &model->functions[probe];
    uint64_t word = call_word(MIB - depth * 64, probe);
    uint64_t start = model->time;
    vec_push(&model->records[thread], record_of(CALL_RECORD_ENTER, word, start));
    function->self += pass_time(model);
    while (depth < MAX_DEPTH && next_random(&model->seed) % 2) {
        make_call(model, thread, depth + 1, callers | 1U << probe);
        function->self += pass_time(model);
    }
    vec_push(&model->records[thread], record_of(CALL_RECORD_RETURN, word, model->time));
    uint64_t duration = model->time - start;
    vec_push(&function->durations, duration);
    function->total += callers >> probe & 1 ? 0 : duration;
    function->max_start = duration > function->max ? start : function->max_start;
    function->max = MAX(function->max, duration);
}

static void record_model(struct model *model, struct rig *rig)
{
    for (size_t i = 0; i < 6000; i++) {
        make_call(model, i % THREAD_COUNT, 0, 0);
        pass_time(model);
    }
    rig_init(rig);
    rig->clock = (struct stamp_clock){model->time, model->time, 1};
    size_t fed[THREAD_COUNT] = {0};
    while (fed[0] < model->records[0].count || fed[1] < model->records[1].count) {
        size_t thread = next_random(&model->seed) % THREAD_COUNT;
        size_t wanted = next_random(&model->seed) % 3000;
        size_t count = MIN(wanted, model->records[thread].count - fed[thread]);
        rig_feed(rig, thread, model->records[thread].items + fed[thread], count);
        fed[thread] += count;
        if (count % 3 == 0)
            call_trace_flush(rig->traces[thread], 0);
    }
    rig_finish(rig, model->time);
}

static void model_deinit(struct model *model)
{
    for (size_t i = 0; i < USED_PROBES; i++)
        vec_deinit(&model->functions[i].durations);
    for (size_t i = 0; i < THREAD_COUNT; i++)
        vec_deinit(&model->records[i]);
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void assert_stats(const struct call_stats *stats, struct model_function *function)
{
    size_t count = function->durations.count;
    vec_sort(&function->durations, compare_numbers);
    assert_int_equal(stats->timed, count);
    assert_int_equal(stats->self, function->self);
    assert_int_equal(stats->total, function->total);
    assert_int_equal(stats->max, function->max);
    assert_int_equal(stats->slowest.start, function->max_start);
    for (unsigned percent = 0; percent <= 100 && count; percent++) {
        uint64_t exact = function->durations.items[percent ? (count * percent + 99) / 100 - 1 : 0];
        assert_in_range(percent ? call_stats_percentile(stats, percent) : stats->min, exact - exact / 128,
                        exact + exact / 128);
    }
}

static void the_sequence_and_the_sums_match_the_model(void **state)
{
    for (uint64_t seed = 0; seed < 3; seed++) {
        SCOPED(model_deinit) struct model model = {.seed = seed};
        SCOPED(rig_deinit) struct rig rig;
        record_model(&model, &rig);
        SCOPED(profile_release) struct profile *profile = rig_profile(&rig, (struct query){.detail = PROFILE_CALLS});
        SCOPED(profile_release) struct profile *counts = rig_profile(&rig, (struct query){"calls"});
        SCOPED(profile_release) struct profile *times = rig_profile(&rig, (struct query){"call-time"});
        assert_int_equal(profile->calls.count, PROBE_COUNT);
        for (size_t i = 0; i < USED_PROBES; i++) {
            struct model_function *function = &model.functions[i];
            assert_stats(&profile->calls.items[i], function);
            assert_int_equal(cost_of(counts, (char)('a' + i)).self, function->durations.count);
            assert_int_equal(cost_of(times, (char)('a' + i)).self, function->self);
            assert_int_equal(cost_of(times, (char)('a' + i)).total, function->total);
        }
    }
}

static void adjoining_ranges_add_up(void **state)
{
    SCOPED(model_deinit) struct model model = {.seed = 7};
    SCOPED(rig_deinit) struct rig rig;
    record_model(&model, &rig);
    struct query query = {.detail = PROFILE_CALLS, .filters = {.has_time = true, .to.time = model.time / 3}};
    SCOPED(profile_release) struct profile *early = rig_profile(&rig, query);
    query.filters = (struct filters){.has_time = true, .from.time = model.time / 3, .to.time = TIME_NEVER};
    SCOPED(profile_release) struct profile *late = rig_profile(&rig, query);
    for (size_t i = 0; i < USED_PROBES; i++) {
        const struct call_stats *a = &early->calls.items[i];
        const struct call_stats *b = &late->calls.items[i];
        assert_true(a->timed && b->timed);
        assert_int_equal(a->timed + b->timed, model.functions[i].durations.count);
        assert_int_equal(a->self + b->self, model.functions[i].self);
        assert_int_equal(a->total + b->total, model.functions[i].total);
    }
}

static void a_histogram_holds_numbers_of_any_size(void **state)
{
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++) {
        uint64_t number = next_random_of_any_width(&seed) / 2;
        SCOPED(histogram_deinit) struct histogram histogram = {0};
        histogram_add(&histogram, number);
        histogram_add(&histogram, UINT64_MAX);
        histogram_add(&histogram, 0);
        assert_in_range(histogram_percentile(&histogram, 50), number - number / 128, number + number / 128);
    }
}

static uint32_t named_frame(struct writer *writer, uint32_t object, const char *name)
{
    uint32_t frame = writer_add_frame(writer, (struct frame_row){object});
    writer_name_frame(writer, frame,
                      (struct source_frames){.items = &(struct source_frame){.function = name}, .count = 1});
    return frame;
}

static void the_closing_summary_has_counts_times_and_costs(void **state)
{
    SCOPED(rig_deinit) struct rig rig;
    rig_init(&rig);
    uint32_t object = writer_add_object(rig.writer, (struct object_row){.path = text_bytes("/bin/app")});
    rig.probes[0].frame = named_frame(rig.writer, object, "slow");
    uint32_t counted = named_frame(rig.writer, object, "often");
    for (int process = 0; process < 2; process++) {
        call_trace_declare_probe(rig.writer, counted, false);
        call_trace_declare_refusal(rig.writer, "tiny", "/bin/app", "too short");
        call_trace_count(&rig.ingest, 0, counted, 1000, 0, 50);
    }
    call_trace_declare_costs(rig.writer, 30, 1.5);
    rig_feed(&rig, 0, (struct call_record[]){record_of(CALL_RECORD_ENTER, call_word(64, 0), 0)}, 1);
    rig_finish(&rig, 500);

    char text[1000] = "";
    struct screen screen = {.width = 200};
    SCOPED(printer_deinit) struct printer printer = {fmemopen(text, sizeof text, "w"), &screen};
    assert_ok(summary_print_calls(&printer, rig.experiment));
    fclose(printer.out);
    assert_string_equal(text, "\n2,001 calls. 26 functions traced, which adds 30.0 ns to a call and 30 ns in all. "
                              "1 function counted, which adds 1.5 ns to a call and 3.00 us in all. "
                              "1 function refused: see sonde info.\n"
                              "Calls   Total  Object  Function\n"
                              "    1  500 ns  app     slow\n"
                              "2,000     n/a  app     often\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sequence_and_the_sums_match_the_model),
        cmocka_unit_test(adjoining_ranges_add_up),
        cmocka_unit_test(a_histogram_holds_numbers_of_any_size),
        cmocka_unit_test(the_closing_summary_has_counts_times_and_costs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
