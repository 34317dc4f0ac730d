#include "experiment/addition.h"
#include "query_fixture.h"

static struct cost cost_of(const struct profile *profile, const char *name)
{
    vec_for(function, &profile->functions)
        if (strcmp(function->name, name) == 0)
            return function->cost;
    return (struct cost){0};
}

static void totals_count_each_random_stack_once(void **state)
{
    static const char *const NAMES[] = {"a", "b", "c", "d", "e"};
    struct cost expected[COUNT_OF(NAMES)] = {0};
    SCOPED(fixture_deinit) struct fixture fixture = fixture_begin();
    uint64_t seed = 1;
    for (uint64_t value = 1; value <= 500; value++) {
        bool is_on_stack[COUNT_OF(NAMES)] = {0};
        uint32_t stack = 0;
        size_t name = 0;
        for (uint64_t depth = 1 + next_random(&seed) % 8; depth; depth--) {
            name = next_random(&seed) % COUNT_OF(NAMES);
            stack = writer_add_stack(fixture.writer,
                                     (struct stack_row){stack, fixture_add_named_frame(&fixture, NAMES[name])});
            expected[name].total += is_on_stack[name] ? 0 : value;
            is_on_stack[name] = true;
        }
        expected[name].self += value;
        fixture_sample_stack(&fixture, stack, value);
    }
    SCOPED(profile_release) struct profile *profile = fixture_load(&fixture, (struct query){0});
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        assert_int_equal(cost_of(profile, NAMES[i]).self, expected[i].self);
        assert_int_equal(cost_of(profile, NAMES[i]).total, expected[i].total);
    }
}

static void inlined_calls_are_functions_and_namesakes_stay_apart(void **state)
{
    SCOPED(fixture_deinit) struct fixture fixture = fixture_begin();
    const char *files[] = {"/src/one.c", "/src/two.c"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        uint32_t frame = fixture_add_frame(&fixture, (struct object_row){OBJECT_FILE, text_bytes("/bin/app")}, i);
        struct source_frame names[] = {{"main", "/src/main.c"}, {"helper", files[i]}};
        writer_name_frame(fixture.writer, frame, (struct source_frames){names, COUNT_OF(names)});
        fixture_sample_stack(&fixture, writer_add_stack(fixture.writer, (struct stack_row){0, frame}), 10 + i);
    }
    SCOPED(profile_release) struct profile *profile = fixture_load(&fixture, (struct query){0});
    assert_int_equal(profile->functions.count, 3);
    assert_int_equal(cost_of(profile, "main").self, 0);
    assert_int_equal(cost_of(profile, "main").total, 21);
    assert_int_equal(cost_of(profile, "helper").self, 10);
}

static uint64_t total_between(struct fixture *fixture, uint64_t from, uint64_t to)
{
    struct query query = {.filters = {.has_time = true, .from.time = from, .to.time = to}};
    SCOPED(profile_release) struct profile *profile = fixture_load(fixture, query);
    return profile->total;
}

/* There are enough events for several chunks, and so for several threads. */
static void adjoining_time_ranges_add_up_exactly(void **state)
{
    SCOPED(fixture_deinit) struct fixture fixture = fixture_begin();
    uint32_t stack = fixture_add_stack(&fixture, "main");
    uint64_t seed = 2;
    uint64_t expected = 0;
    for (uint64_t i = 0; i < 200000; i++) {
        struct event event = {i * 1000, i % 2 ? next_random(&seed) % (10 * MILLISECOND) : 0, fixture.thread, stack};
        event.values[0] = next_random(&seed) % SECOND;
        expected += event.values[0];
        writer_add_event(fixture.writer, EVENT_CPU_SAMPLE, &event);
    }
    const uint64_t bounds[] = {0, 1, 65536000, 65536001, 170000000, TIME_NEVER};
    uint64_t sum = 0;
    for (size_t i = 1; i < COUNT_OF(bounds); i++)
        sum += total_between(&fixture, bounds[i - 1], bounds[i]);
    assert_int_equal(sum, expected);
    assert_int_equal(total_between(&fixture, 0, TIME_NEVER), expected);
}

static void random_labels_select_their_union(void **state)
{
    enum { LENGTH = 200, THREADS = 2 };
    static char *names[] = {"a", "b", "c", "d", "e", "f"};
    SCOPED(fixture_deinit) struct fixture fixture = fixture_begin();
    uint32_t threads[THREADS] = {fixture.thread, fixture_add_thread(&fixture, 8, fixture.process, "other")};
    for (size_t i = 0; i < THREADS; i++)
        writer_add_event(fixture.writer, EVENT_CPU_SAMPLE, &(struct event){0, LENGTH, threads[i], .values = {LENGTH}});
    SCOPED(experiment_release) struct experiment *experiment = NULL;
    assert_ok(experiment_open(fixture_finish(&fixture), &experiment));

    for (uint64_t round = 0, seed = 3; round < 30; round++) {
        bool is_selected[THREADS][LENGTH] = {0};
        uint64_t expected = 0;
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            uint64_t from = next_random(&seed) % (LENGTH / 2);
            size_t thread_count = next_random(&seed) % 2;
            struct experiment_label label = {
                names[i], {from, from + 1 + next_random(&seed) % (LENGTH / 4)}, {threads, thread_count}};
            assert_ok(experiment_add_label(experiment, &label));
            for (size_t thread = 0; thread < (thread_count ? 1 : THREADS); thread++) {
                for (uint64_t time = from; time < label.time.to; time++) {
                    expected += !is_selected[thread][time];
                    is_selected[thread][time] = true;
                }
            }
        }
        struct query query = {.filters.labels = {names, COUNT_OF(names)}};
        SCOPED(profile_release) struct profile *profile = fixture_load(&fixture, query);
        assert_int_equal(profile->total, expected);
    }
}

static void a_total_that_would_overflow_is_an_error(void **state)
{
    SCOPED(fixture_deinit) struct fixture fixture = fixture_begin();
    for (int i = 0; i < 4; i++)
        fixture_sample(&fixture, "main", UINT64_C(1) << 62);
    struct profile *profile = NULL;
    assert_error_mentions(profile_load((const char *[]){fixture_finish(&fixture)}, 1, &(struct query){0}, &profile),
                          "too large");
}

static void cut_stacks_are_told_of_by_their_share(void **state)
{
    SCOPED(fixture_deinit) struct fixture fixture = fixture_begin();
    fixture_sample(&fixture, "[truncated]|deep", 1);
    fixture_sample(&fixture, "main", 7);
    SCOPED(profile_release) struct profile *profile = fixture_load(&fixture, (struct query){0});
    assert_int_equal(profile->warnings.count, 1);
    assert_non_null(strstr(profile->warnings.items[0], "12.5% of cpu is under [truncated]"));
}

static void resource_samples_that_miss_much_cpu_time_say_so(void **state)
{
    SCOPED(fixture_deinit) struct fixture fixture = fixture_begin();
    fixture_sample(&fixture, "main", SECOND);
    writer_add_resources(fixture.writer, &(struct resource_row){fixture.process, resource_bit(RESOURCE_USER_TIME),
                                                                SECOND, SECOND, .values = {SECOND / 4}});
    SCOPED(profile_release)
    struct profile *profile = fixture_load(&fixture, (struct query){.detail = PROFILE_RESOURCES});
    assert_int_equal(profile->warnings.count, 1);
    assert_non_null(strstr(profile->warnings.items[0], "only 25% of the CPU time"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(totals_count_each_random_stack_once),
        cmocka_unit_test(inlined_calls_are_functions_and_namesakes_stay_apart),
        cmocka_unit_test(adjoining_time_ranges_add_up_exactly),
        cmocka_unit_test(random_labels_select_their_union),
        cmocka_unit_test(a_total_that_would_overflow_is_an_error),
        cmocka_unit_test(cut_stacks_are_told_of_by_their_share),
        cmocka_unit_test(resource_samples_that_miss_much_cpu_time_say_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
