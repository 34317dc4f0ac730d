#include "query_fixture.h"

#include "query/budget.h"

#define MS MILLISECOND

static void add(struct fixture *fixture, enum event_kind kind, uint32_t thread, uint32_t stack, uint64_t from,
                uint64_t to)
{
    writer_add_event(fixture->writer, kind, &(struct event){from, to - from, thread, stack, .values = {to - from}});
}

static struct budget budget_of(struct fixture *fixture)
{
    SCOPED(experiment_release) struct experiment *experiment = NULL;
    assert_ok(experiment_open(fixture_finish(fixture), &experiment));
    struct budget budget;
    assert_ok(budget_compute(experiment, &budget));
    assert_int_equal(budget.wall, SECOND);
    return budget;
}

static uint64_t waited_in(const struct budget *budget, uint32_t stack)
{
    uint64_t sum = 0;
    vec_for(item, &budget->items)
        sum += item->stack == stack ? item->amount : 0;
    return sum;
}

static void those_who_run_at_once_share_the_wall_time(void **state)
{
    SCOPED(fixture_deinit) struct fixture fixture = fixture_begin();
    uint32_t child = fixture_add_thread(&fixture, 8, fixture_add_process(&fixture, 8, fixture.process, "cc"), "cc");
    uint32_t work = fixture_add_stack(&fixture, "main");
    add(&fixture, EVENT_CPU_SAMPLE, fixture.thread, work, 0, 400 * MS);
    add(&fixture, EVENT_CPU_SAMPLE, child, work, 200 * MS, 600 * MS);
    add(&fixture, EVENT_CPU_REMAINDER, fixture.thread, fixture_add_stack(&fixture, "[kernel]"), 600 * MS, 700 * MS);

    SCOPED(budget_deinit) struct budget budget = budget_of(&fixture);
    const uint64_t expected[BUDGET_PART_COUNT] = {[BUDGET_USER] = 300 * MS,
                                                  [BUDGET_SYSTEM] = 100 * MS,
                                                  [BUDGET_CHILDREN] = 300 * MS,
                                                  [BUDGET_UNRECORDED] = 300 * MS};
    assert_memory_equal(budget.parts, expected, sizeof expected);
}

static void idle_time_goes_to_the_wait_that_holds_the_program_up(void **state)
{
    SCOPED(fixture_deinit) struct fixture fixture = fixture_begin();
    uint32_t idle = fixture_add_stack(&fixture, "idle|[syscall poll]");
    uint32_t join = fixture_add_stack(&fixture, "main|[syscall futex]");
    uint32_t load = fixture_add_stack(&fixture, "main|[syscall read]");
    uint32_t nap = fixture_add_stack(&fixture, "work|[syscall nanosleep]");
    for (uint32_t tid = 100; tid < 200; tid++)
        add(&fixture, EVENT_BLOCKED, fixture_add_thread(&fixture, tid, fixture.process, "pool"), idle, 0, SECOND);
    uint32_t worker = fixture_add_thread(&fixture, 9, fixture.process, "worker");
    add(&fixture, EVENT_BLOCKED, fixture.thread, load, 0, 200 * MS);
    add(&fixture, EVENT_AWAITING, fixture.thread, join, 200 * MS, SECOND);
    add(&fixture, EVENT_BLOCKED, worker, nap, 100 * MS, 900 * MS);
    add(&fixture, EVENT_CPU_SAMPLE, worker, fixture_add_stack(&fixture, "work"), 900 * MS, SECOND);

    SCOPED(budget_deinit) struct budget budget = budget_of(&fixture);
    assert_int_equal(budget.parts[BUDGET_USER], 100 * MS);
    assert_int_equal(budget.parts[BUDGET_WAITING], 900 * MS);
    assert_int_equal(waited_in(&budget, load), 200 * MS);
    assert_int_equal(waited_in(&budget, nap), 700 * MS);
}

static void a_worker_that_gets_no_cpu_holds_up_those_who_wait_for_it(void **state)
{
    SCOPED(fixture_deinit) struct fixture fixture = fixture_begin();
    uint32_t child = fixture_add_thread(&fixture, 8, fixture_add_process(&fixture, 8, fixture.process, "cc"), "cc");
    uint32_t starved = fixture_add_stack(&fixture, "work|[preempted]");
    add(&fixture, EVENT_BLOCKED, fixture.thread, fixture_add_stack(&fixture, "main|[syscall read]"), 0, SECOND);
    add(&fixture, EVENT_CPU_SAMPLE, child, fixture_add_stack(&fixture, "work"), 0, 300 * MS);
    add(&fixture, EVENT_PREEMPTED, child, starved, 300 * MS, SECOND);

    SCOPED(budget_deinit) struct budget budget = budget_of(&fixture);
    assert_int_equal(waited_in(&budget, starved), 700 * MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(those_who_run_at_once_share_the_wall_time),
        cmocka_unit_test(idle_time_goes_to_the_wait_that_holds_the_program_up),
        cmocka_unit_test(a_worker_that_gets_no_cpu_holds_up_those_who_wait_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
