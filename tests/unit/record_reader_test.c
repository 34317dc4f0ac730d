/* Replays scripted kernel records, for tasks that do not exist, and checks where their time is charged. */
#include "scratch.h"

#include "experiment/experiment.h"
#include "record/perf_reader.h"

/* Above the largest PID that Linux allows. */
enum { PID = 5000000, CPUS = 2 };
#define PERIOD MILLISECOND

struct replay {
    struct scratch file;
    struct recording recording;
    struct perf_reader reader;
    struct experiment *experiment;
};

static int set_up(void **state)
{
    struct replay *self = *state = xcalloc(1, sizeof *self);
    self->file = scratch_create();
    struct writer *writer;
    assert_ok(writer_open(self->file.path, OUTPUT_REPLACE, &writer));
    recording_init(&self->recording, writer);
    perf_reader_init(&self->reader, &self->recording, CPUS, PERIOD, false);
    return 0;
}

static int tear_down(void **state)
{
    struct replay *self = *state;
    experiment_destroy(self->experiment);
    perf_reader_deinit(&self->reader);
    recording_deinit(&self->recording);
    writer_destroy(self->recording.writer);
    scratch_deinit(&self->file);
    free(self);
    return 0;
}

enum step { BORN, COMES, BLOCKS, IS_PREEMPTED, IS_SAMPLED, EXITS };

static void happen(struct replay *self, uint64_t time, int thread, uint32_t cpu, enum step step)
{
    static const uint32_t TYPES[] = {PERF_RECORD_FORK,   PERF_RECORD_SWITCH, PERF_RECORD_SWITCH,
                                     PERF_RECORD_SWITCH, PERF_RECORD_SAMPLE, PERF_RECORD_EXIT};
    struct perf_record record = {TYPES[step], PID, PID + thread, time, .stream = 1 + (uint64_t)thread * CPUS + cpu};
    if (step == IS_SAMPLED) {
        record.sample = (struct perf_sample){.period = PERIOD};
        registers_set(&record.sample.registers, ARCH_PC, 0x1000);
        registers_set(&record.sample.registers, ARCH_SP, 0x2000);
    } else if (step == BORN) {
        record.parent.pid = record.parent.tid = thread ? PID : 0;
    } else {
        record.context_switch.is_out = step != COMES;
        record.context_switch.is_preempted = step == IS_PREEMPTED;
    }
    perf_reader_take(&self->reader, cpu, &record);
}

static void start(struct replay *self)
{
    happen(self, 0, 0, 0, BORN);
    happen(self, 0, 0, 0, COMES);
}

/* The time under an innermost frame of that name, or under any for NULL; of one thread, or of all for -1. */
static uint64_t charged(struct replay *self, const char *leaf, int thread)
{
    if (!self->experiment) {
        assert_ok(writer_finish(self->recording.writer, 0));
        struct experiment *opened;
        assert_ok(experiment_open(self->file.path, &opened));
        self->experiment = opened;
    }
    const struct experiment *experiment = self->experiment;
    SCOPED(event_batch_deinit) struct event_batch batch = {0};
    uint64_t sum = 0;
    vec_for(chunk, &experiment->event_chunks) {
        assert_ok(experiment_read_events(experiment, chunk, &batch));
        for (const struct event *event = batch.events; event < batch.events + batch.count; event++) {
            uint32_t object = experiment->frames.items[experiment->stacks.items[event->stack].frame].object;
            if ((!leaf || strcmp(leaf, experiment->objects.items[object].path) == 0) &&
                (thread < 0 || experiment->threads.items[event->thread].tid == (uint32_t)(PID + thread)))
                sum += event->values[0];
        }
    }
    return sum;
}

#define SAMPLED "[unknown]"

static void missing_ticks_are_system_time_and_the_tail_is_unsampled(void **state)
{
    struct replay *self = *state;
    start(self);
    happen(self, 1 * PERIOD, 0, 0, IS_SAMPLED);
    happen(self, 2 * PERIOD, 0, 0, IS_SAMPLED);
    happen(self, 6 * PERIOD, 0, 0, IS_SAMPLED);
    happen(self, 6 * PERIOD + PERIOD / 4, 0, 0, EXITS);
    assert_int_equal(charged(self, SAMPLED, -1), 3 * PERIOD);
    assert_int_equal(charged(self, MARKER_KERNEL, -1), 3 * PERIOD);
    assert_int_equal(charged(self, MARKER_UNSAMPLED, -1), PERIOD / 4);
}

static void the_timer_stands_still_while_the_thread_waits(void **state)
{
    struct replay *self = *state;
    start(self);
    happen(self, PERIOD / 2, 0, 0, BLOCKS);
    happen(self, 10 * PERIOD, 0, 0, COMES);
    happen(self, 10 * PERIOD + PERIOD / 2, 0, 0, IS_SAMPLED);
    happen(self, 10 * PERIOD + PERIOD / 2, 0, 0, IS_PREEMPTED);
    happen(self, 14 * PERIOD, 0, 1, COMES);
    happen(self, 14 * PERIOD, 0, 1, EXITS);
    assert_int_equal(charged(self, SAMPLED, -1), PERIOD);
    assert_int_equal(charged(self, MARKER_KERNEL, -1), 0);
    assert_int_equal(charged(self, MARKER_SHORT_WAITS, -1), 9 * PERIOD + PERIOD / 2);
    assert_int_equal(charged(self, MARKER_PREEMPTED, -1), 3 * PERIOD + PERIOD / 2);
}

static void paused_time_is_charged_to_nothing(void **state)
{
    struct replay *self = *state;
    start(self);
    happen(self, PERIOD, 0, 0, IS_SAMPLED);
    perf_reader_pause(&self->reader, PERIOD);
    happen(self, 2 * PERIOD, 0, 0, IS_SAMPLED);
    happen(self, 3 * PERIOD, 1, 0, BORN);
    perf_reader_resume(&self->reader, 10 * PERIOD);
    happen(self, 11 * PERIOD, 0, 0, IS_SAMPLED);
    happen(self, 11 * PERIOD, 0, 0, EXITS);
    happen(self, 15 * PERIOD, 1, 1, COMES);
    happen(self, 15 * PERIOD, 1, 1, EXITS);
    assert_int_equal(charged(self, NULL, 0), 2 * PERIOD);
    assert_int_equal(charged(self, SAMPLED, 0), 2 * PERIOD);
    assert_int_equal(charged(self, NULL, 1), 5 * PERIOD);
    assert_int_equal(charged(self, MARKER_SHORT_WAITS, 1), 5 * PERIOD);
}

static void a_thread_whose_exit_was_lost_ends_when_it_was_last_seen(void **state)
{
    struct replay *self = *state;
    start(self);
    happen(self, PERIOD, 0, 0, IS_SAMPLED);
    happen(self, PERIOD, 0, 0, BLOCKS);
    perf_reader_note_gap(&self->reader, 0, true);
    perf_reader_recover_tasks(&self->reader, SECOND);
    assert_int_equal(charged(self, NULL, 0), PERIOD);
    assert_int_equal(self->experiment->threads.items[1].end, PERIOD);
}

static void a_seen_wait_stands_for_no_more_than_its_credit(void **state)
{
    struct replay *self = *state;
    start(self);
    struct ingest *ingest = &self->recording.ingest;
    struct thread *thread = self->recording.tasks.threads.items[0];
    struct blockage seen = {EVENT_BLOCKED, ingest_stack(ingest, 0, ingest_marker(ingest, "[seen]"))};
    waits_add_unseen(thread, (struct wait_pool){300, 0, 1000});
    waits_credit(&self->recording.waits, thread, seen, 500);
    waits_add_unseen(thread, (struct wait_pool){900, 1000, 2000});
    waits_clear_thread(&self->recording.waits, thread, 2000);
    assert_int_equal(charged(self, "[seen]", -1), 500);
    assert_int_equal(charged(self, MARKER_SHORT_WAITS, -1), 700);
}

/* Whatever the schedule, and though a record in ten is lost or comes twice. */
static void every_nanosecond_of_a_life_is_charged_once(void **state)
{
    enum { THREADS = 5 };
    struct replay *self = *state;
    uint64_t seed = 11;
    int running[CPUS] = {-1, -1};
    for (int thread = 0; thread < THREADS; thread++)
        happen(self, 0, thread, 0, BORN);
    uint64_t time = 0;
    for (int i = 0; i < 20000; i++) {
        time += next_random(&seed) % (2 * PERIOD) >> next_random(&seed) % 8;
        uint32_t cpu = next_random(&seed) % CPUS;
        int thread = running[cpu] < 0 ? (int)(next_random(&seed) % THREADS) : running[cpu];
        if (thread == running[!cpu])
            continue;
        enum step step = running[cpu] < 0 ? COMES : BLOCKS + next_random(&seed) % 3;
        running[cpu] = step == COMES || step == IS_SAMPLED ? thread : -1;
        uint64_t luck = next_random(&seed) % 20;
        for (int copies = luck < 2 ? 2 * (int)luck : 1; copies > 0; copies--)
            happen(self, time, thread, cpu, step);
        if (i % 1000 == 0) {
            ticks_advance(&self->reader.ticks, time);
            off_cpu_catch_up(&self->reader.off_cpu, time);
        }
    }
    ticks_advance(&self->reader.ticks, time);
    perf_reader_pause(&self->reader, time);
    for (int thread = 0; thread < THREADS; thread++)
        assert_int_equal(charged(self, NULL, thread), time);
}

static void short_lives_start_a_burst_which_ends_with_them(void **state)
{
    struct burst burst = {.steady_period = PERIOD};
    for (int i = 0; i < 10; i++)
        burst_note_exit(&burst, 800 * MICROSECOND);
    burst_judge(&burst, 10 * MILLISECOND, 8 * MILLISECOND);
    assert_int_equal(burst.period, 200 * MICROSECOND);
    burst_judge(&burst, SECOND, SECOND);
    assert_int_equal(burst.period, 0);

    for (int i = 0; i < 10; i++)
        burst_note_exit(&burst, 800 * MICROSECOND);
    burst_judge(&burst, 2 * SECOND, 2 * SECOND);
    assert_int_equal(burst.period, 0);
}

int main(void)
{
#define REPLAY(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        REPLAY(missing_ticks_are_system_time_and_the_tail_is_unsampled),
        REPLAY(the_timer_stands_still_while_the_thread_waits),
        REPLAY(paused_time_is_charged_to_nothing),
        REPLAY(a_thread_whose_exit_was_lost_ends_when_it_was_last_seen),
        REPLAY(a_seen_wait_stands_for_no_more_than_its_credit),
        REPLAY(every_nanosecond_of_a_life_is_charged_once),
        cmocka_unit_test(short_lives_start_a_burst_which_ends_with_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
