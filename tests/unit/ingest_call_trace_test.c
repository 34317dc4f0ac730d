/* How records are paired into calls. */
#include <inttypes.h>

#include "call_fixture.h"

#include "query/replay.h"
#include "views/call_values.h"

/* Words such as "+a9", one for each record, 10 ns apart. After the kind come the function, if any, and the slot in KiB.
 * + enters, > is a tail call, ? is untimed, - returns, ! unwinds, ^ escapes; #N is a number, $TEXT a piece of a string,
 * and ~N a string that cannot be read. */
static record_list parse(const char *script)
{
    static const char KINDS[] = " +>?-!^#$~";
    record_list records = {0};
    SCOPED_FREE char *copy = xstrdup(script);
    for (char *rest = copy, *word; (word = strsep(&rest, " "));) {
        enum call_record_kind kind = (enum call_record_kind)(strchr(KINDS, *word++) - KINDS);
        uint32_t probe = kind <= CALL_RECORD_UNTIMED ? (uint32_t)(*word++ - 'a') : 0;
        uint64_t value = strtoull(word, NULL, 10);
        if (kind == CALL_RECORD_TEXT)
            memcpy(&value, word, strnlen(word, sizeof value));
        uint64_t stamp = 10 * (records.count + 1);
        vec_push(&records, record_of(kind, kind >= CALL_RECORD_NUMBER ? value : call_word(value * KIB, probe), stamp));
    }
    return records;
}

/* "a(>b()!)": ! was left, ? is unfinished, % was replaced, and * is untimed. Values are in brackets. */
static bool sketch(void *out, const struct replayed_call *call)
{
    static const char *const ENDS[] = {
        [STEP_RETURNED] = "", [STEP_LEFT] = "!", [STEP_UNFINISHED] = "?", [STEP_REPLACED] = "%"};
    if (call->event != REPLAY_EXIT) {
        buffer_format(out, "%s%c", call->entry == ENTRY_TAIL ? ">" : "", 'a' + call->frame - 1);
        buffer_append_text(out, call->arguments.size ? "[" : "");
        buffer_append_text(out, call_values_append(out, call->arguments, text_bytes(",")) ? "](" : "(");
    }
    if (call->event != REPLAY_ENTER) {
        buffer_format(out, ")%s%s", call->entry == ENTRY_UNTIMED ? "*" : ENDS[call->end], call->result.size ? "=" : "");
        call_values_append(out, call->result, text_bytes(""));
    }
    return true;
}

static bool list_times(void *out, const struct replayed_call *call)
{
    if (call->event != REPLAY_ENTER)
        buffer_format(out, "%" PRIu64 "+%" PRIu64 " ", call->start, call->duration);
    return true;
}

static void assert_replay(struct rig *rig, replay_sink *sink, const char *expected)
{
    struct filters filters = {0};
    SCOPED(replay_release) struct replay *replay = NULL;
    assert_ok(replay_create(rig->experiment, (struct replay_query){&filters, 0, SIZE_MAX}, &replay));
    SCOPED(buffer_deinit) struct buffer text = {0};
    assert_ok(replay_run(replay, sink, &text));
    assert_string_equal(buffer_text(&text), expected);
}

/* With the stream split at every position, and a flush in the gap. v, w and x capture values. */
static void assert_calls(const char *script, const char *expected)
{
    SCOPED_VEC record_list records = parse(script);
    for (size_t split = 0; split <= records.count; split++) {
        SCOPED(rig_deinit) struct rig rig;
        rig_init(&rig);
        rig.probes['v' - 'a'].values = (struct value_types){{VALUE_INT, VALUE_NONE, VALUE_LONG, VALUE_POINTER}};
        rig.probes['w' - 'a'].values = (struct value_types){{VALUE_STRING, VALUE_INT}, VALUE_STRING};
        rig.probes['x' - 'a'].values = (struct value_types){.result = VALUE_INT};
        rig_feed(&rig, 0, records.items, split);
        call_trace_flush(rig.traces[0], 10 * split);
        rig_feed(&rig, 0, records.items + split, records.count - split);
        rig_finish(&rig, SECOND);
        assert_replay(&rig, sketch, expected);
    }
}

static void calls_nest_and_recurse(void **state)
{
    assert_calls("+a9 +b8 -8 +b8 +b7 +c6 -6 -7 -8 -9 +c9 -9", "a(b()b(b(c())))c()");
    assert_calls("+a900 +b800 +c700 -700 -800 -900", "a(b(c()))");
    assert_calls("-5 ! ^7 +a9 ?s8 -8 +b8", "a(s()*b()?)?");
}

static void tail_calls_end_together_and_cycles_stay_flat(void **state)
{
    assert_calls("+a9 +b8 >c8 >d8 +e7 -7 -8 -9", "a(b(>c(>d(e()))))");
    assert_calls("+a9 >b9 >c9 >b9 >c9 -9", "a(>b(>c()%)%>b(>c()))");
    assert_calls("+z9 +a8 >b8 >a8 >a8 -8 -9", "z(a(>b()%)%a()%a())");
    assert_calls("+a9 +b8 >a8 -8 -9", "a(b(>a()))");
    assert_calls("+a9 >b8 -8 -9", "a(b())");
    assert_calls("+a9 +b8 >c9 -9", "a(b()!>c())");
}

static void exceptions_and_longjmp_leave_calls(void **state)
{
    assert_calls("+a9 +b8 >c8 +d7 ! ! +e8 -8 -9", "a(b(>c(d()!)!)!e())");
    assert_calls("+a900 +b800 +c700 ^850 +d600 -600 -900", "a(b(c()!)!d())");
    assert_calls("+a9 +b8 +c7 -9", "a(b(c()!)!)");
    assert_calls("+a20 +b8 +c7 +d10 -10 -20", "a(b(c()!)!d())");
    assert_calls("+a900 +b800 +c700 +b800 -800 -900", "a(b(c()!)!b())");
}

static void other_stacks_do_not_end_calls(void **state)
{
    assert_calls("+a9 +h500 -500 +b8 -8 -9", "a(h()b())");
    assert_calls("+r900 +c100 +y99 -900 +r900 -99 +y99 -900", "r(c(y()!)!)r(y()!)");
    assert_calls("+y100 +y200 +y300 -100 +y100 -200 +y200", "y(y(y()!)!)y(y()?)?");
}

static void values_have_their_places_and_types(void **state)
{
    assert_calls("+v9 #4294967295 #4294967295 #255 -9 #1", "v[-1,_,4294967295,0xff]()");
    assert_calls("+w9 $12345678 $9\"\n #7 -9 $12345678 $", "w[\"123456789\\\"\\x0a\",7]()=\"12345678\"");
    assert_calls("+w9 ~0 #1 #2 -9 ~16", "w[NULL,1]()=<unreadable 0x10>");
    assert_calls("+x9 >x9 >a9 -9 #5 #6", "x()%x(>a()=5)=5");
    assert_calls("+w9 $12345678 +a8 #1 -8 #2 ! $x", "w(a())!");

    SCOPED(buffer_deinit) struct buffer script = {0};
    SCOPED(buffer_deinit) struct buffer expected = {0};
    buffer_append_text(&script, "+w9");
    buffer_append_text(&expected, "w[\"");
    for (size_t i = 0; i < MAX_VALUE_TEXT / 8; i++) {
        buffer_append_text(&script, " $abcdefgh");
        buffer_append_text(&expected, "abcdefgh");
    }
    buffer_append_text(&script, " $abcdefg #3 -9");
    buffer_append_text(&expected, "abcdef\"...,3]()");
    assert_calls(buffer_text(&script), buffer_text(&expected));
}

static void stamps_are_scaled_and_never_go_back(void **state)
{
    const uint64_t wrap = 1ULL << (64 - CALL_STAMP_SHIFT);
    const struct call_record records[] = {
        record_of(CALL_RECORD_ENTER, call_word(64, 0), wrap - 400),
        record_of(CALL_RECORD_ENTER, call_word(56, 1), wrap - 440),
        record_of(CALL_RECORD_RETURN, call_word(56, 0), wrap / 4),
        record_of(CALL_RECORD_RETURN, call_word(64, 0), wrap + 800),
    };
    SCOPED(rig_deinit) struct rig rig;
    rig_init(&rig);
    rig.clock = (struct stamp_clock){3 * wrap, 1000, 0.25};
    rig_feed(&rig, 0, records, COUNT_OF(records));
    rig_finish(&rig, 0);
    assert_replay(&rig, list_times, "900+0 900+300 ");
}

static void a_new_reading_of_the_clock_does_not_bend_short_calls(void **state)
{
    SCOPED_VEC record_list records = parse("+a9 -9 +a9 -9 +a9 -9");
    for (size_t i = 4; i < records.count; i++)
        records.items[i].seal += SECOND << CALL_STAMP_SHIFT;
    SCOPED(rig_deinit) struct rig rig;
    rig_init(&rig);
    for (size_t i = 0; i < records.count; i++) {
        rig.clock = (struct stamp_clock){5000, i % 2 ? 5000 : 6000, 1};
        rig.clock.time += i == 4 ? 500 : 0;
        rig_feed(&rig, 0, records.items + i, 1);
    }
    rig_finish(&rig, 0);
    assert_replay(&rig, list_times, "1010+10 1030+10 1000001550+10 ");
}

static void a_flush_charges_open_calls_and_late_records_keep_their_times(void **state)
{
    SCOPED_VEC record_list records = parse("+a9 +b8 -8 -9 +c9");
    SCOPED(rig_deinit) struct rig rig;
    rig_init(&rig);
    rig_feed(&rig, 0, records.items, 1);
    call_trace_flush(rig.traces[0], 35);
    assert_ok(writer_flush(rig.writer));
    assert_ok(experiment_open(rig.file.path, &rig.experiment));
    assert_replay(&rig, list_times, "10+25 ");
    SCOPED(profile_release) struct profile *live = rig_profile(&rig, (struct query){"call-time"});
    assert_int_equal(live->total, 25);
    experiment_destroy(rig.experiment);

    rig_feed(&rig, 0, records.items + 1, 2);
    call_trace_close(rig.traces[0], 38);
    rig_feed(&rig, 0, records.items + 3, 2);
    rig_finish(&rig, 100);
    assert_replay(&rig, list_times, "20+10 10+28 50+50 ");
    SCOPED(profile_release) struct profile *whole = rig_profile(&rig, (struct query){"call-time"});
    assert_int_equal(whole->total, 28 + 50);
}

static void events_lie_where_their_calls_were(void **state)
{
    SCOPED_VEC record_list records = parse("+a9 -9 +a9 -9 +a9 -9 +b9 -9");
    for (size_t i = 5; i < records.count; i++)
        records.items[i].seal += SECOND << CALL_STAMP_SHIFT;
    SCOPED(rig_deinit) struct rig rig;
    rig_init(&rig);
    rig_feed(&rig, 0, records.items, records.count);
    rig_finish(&rig, 2 * SECOND);
    struct filters early = {.has_time = true, .to.time = 51};
    SCOPED(profile_release) struct profile *calls = rig_profile(&rig, (struct query){"calls", .filters = early});
    assert_int_equal(calls->total, 3);
    struct filters late = {.has_time = true, .from.time = SECOND / 2, .to.time = SECOND + 70};
    SCOPED(profile_release) struct profile *time = rig_profile(&rig, (struct query){"call-time", .filters = late});
    assert_int_equal(time->total, SECOND / 2 + 60);
}

/* Whatever they were fed, the sequence and the sums must be readable, and agree. */
static void assert_consistent(struct rig *rig, uint64_t entries)
{
    SCOPED(profile_release) struct profile *counts = rig_profile(rig, (struct query){"calls"});
    SCOPED(profile_release) struct profile *profile = rig_profile(rig, (struct query){.detail = PROFILE_CALLS});
    uint64_t calls = 0;
    uint64_t time = 0;
    vec_for(stats, &profile->calls) {
        calls += stats->timed + stats->untimed;
        time += stats->self;
    }
    assert_int_equal(calls, entries);
    assert_int_equal(counts->total, entries);
    assert_int_equal(time, profile->total);
}

static void garbage_gives_balanced_calls(void **state)
{
    for (uint64_t round = 0; round < 20; round++) {
        uint64_t seed = round;
        uint64_t entries = 0;
        SCOPED(rig_deinit) struct rig rig;
        rig_init(&rig);
        rig.probes[1].values = (struct value_types){{VALUE_STRING, 200}, VALUE_STRING};
        for (uint64_t i = 0; i < 5000; i++) {
            uint64_t word = next_random(&seed) % 4 ? call_word(next_random(&seed) % 9 << (round + 3), i % 30)
                                                   : next_random_of_any_width(&seed);
            uint64_t stamp = next_random(&seed) % 500 ? i * 9000 : next_random(&seed);
            struct call_record record = record_of(next_random(&seed) % 16, word, stamp);
            enum call_record_kind kind = call_record_kind(&record);
            entries += kind && kind <= CALL_RECORD_UNTIMED && call_record_probe(&record) < PROBE_COUNT;
            rig_feed(&rig, i % THREAD_COUNT, &record, 1);
        }
        rig_finish(&rig, SECOND);
        assert_consistent(&rig, entries);
    }
}

static void endless_nesting_and_endless_paths_are_bounded(void **state)
{
    enum { ENTRIES = MAX_OPEN_CALLS + 100000 };
    SCOPED_VEC record_list records = {0};
    for (uint64_t i = 0; i < ENTRIES; i++)
        vec_push(&records, record_of(CALL_RECORD_ENTER, call_word((ENTRIES - i) * 16, i >= MAX_OPEN_CALLS), i));
    SCOPED(rig_deinit) struct rig rig;
    rig_init(&rig);
    rig_feed(&rig, 0, records.items, records.count);
    rig_finish(&rig, SECOND);
    assert_consistent(&rig, ENTRIES);
    assert_in_range(rig.experiment->stacks.count, MAX_OPEN_CALLS, MAX_OPEN_CALLS + 10);
    assert_non_null(strstr(rig.experiment->warnings.items[0], "million different paths"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_nest_and_recurse),
        cmocka_unit_test(tail_calls_end_together_and_cycles_stay_flat),
        cmocka_unit_test(exceptions_and_longjmp_leave_calls),
        cmocka_unit_test(other_stacks_do_not_end_calls),
        cmocka_unit_test(values_have_their_places_and_types),
        cmocka_unit_test(stamps_are_scaled_and_never_go_back),
        cmocka_unit_test(a_new_reading_of_the_clock_does_not_bend_short_calls),
        cmocka_unit_test(a_flush_charges_open_calls_and_late_records_keep_their_times),
        cmocka_unit_test(events_lie_where_their_calls_were),
        cmocka_unit_test(garbage_gives_balanced_calls),
        cmocka_unit_test(endless_nesting_and_endless_paths_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
