#include "scratch.h"

#include "experiment/experiment.h"
#include "experiment/writer.h"

enum { FLUSHES = 3, EVENTS_PER_FLUSH = 150, WEIGHT = 1000 };

static struct writer *open_writer(const struct scratch *file, enum output_mode mode)
{
    struct writer *writer = NULL;
    assert_ok(writer_open(file->path, mode, &writer));
    return writer;
}

static struct experiment *open_experiment(const struct scratch *file)
{
    struct experiment *experiment = NULL;
    assert_ok(experiment_open(file->path, &experiment));
    return experiment;
}

static void add_events(struct writer *writer, uint32_t count)
{
    uint32_t object = writer_add_object(writer, (struct object_row){.path = text_bytes("/bin/app")});
    uint32_t thread =
        writer_add_thread(writer, (struct thread_row){7, writer_add_process(writer, (struct process_row){7})});
    uint32_t stack = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t frame = writer_add_frame(writer, (struct frame_row){object, i});
        stack = writer_add_stack(writer, (struct stack_row){stack, frame});
        const struct source_frame names[] = {{"outer", "a.c", 1, "a.c", 5}, {"inner", "b.h", 2, "b.h", i}};
        writer_name_frame(writer, frame, (struct source_frames){names, 2});
        writer_add_event(writer, EVENT_CPU_SAMPLE, &(struct event){i, 0, thread, stack, .values = {WEIGHT}});
    }
}

static void write_example(const struct scratch *file, struct buffer *contents)
{
    SCOPED(writer_release) struct writer *writer = open_writer(file, OUTPUT_REPLACE);
    for (int i = 0; i < FLUSHES; i++) {
        add_events(writer, EVENTS_PER_FLUSH);
        assert_ok(writer_flush(writer));
    }
    assert_ok(writer_finish(writer, SECOND));
    assert_true(file_read(contents, "%s", file->path));
}

static uint64_t total_of(const struct experiment *experiment)
{
    uint64_t total = 0;
    SCOPED(event_batch_deinit) struct event_batch batch = {0};
    vec_for(chunk, &experiment->event_chunks) {
        assert_ok(experiment_read_events(experiment, chunk, &batch));
        for (size_t i = 0; i < batch.count; i++)
            total += batch.events[i].values[0];
    }
    return total;
}

static void what_is_written_is_read(void **state)
{
    enum { COUNT = 70000 }; /* more than one chunk holds */
    SCOPED(scratch_deinit) struct scratch file = scratch_create();
    SCOPED(writer_release) struct writer *writer = open_writer(&file, OUTPUT_REPLACE);
    add_events(writer, COUNT);
    assert_ok(writer_finish(writer, SECOND));

    SCOPED(experiment_release) struct experiment *experiment = open_experiment(&file);
    assert_int_equal(experiment->status, EXPERIMENT_COMPLETE);
    assert_int_equal(experiment->warnings.count, 0);
    assert_int_equal(experiment->duration, SECOND);
    assert_int_equal(total_of(experiment), COUNT * WEIGHT);
    assert_int_equal(experiment->functions.count, 1 + 2);
    for (uint32_t i = 0; i < COUNT; i++) {
        const struct experiment_frame *frame = &experiment->frames.items[i + 1];
        assert_int_equal(frame->name_count, 2);
        const struct name_row *inner = &experiment->names.items[frame->first_name + 1];
        assert_int_equal(inner->line, i);
        assert_string_equal(experiment->strings.items[experiment->functions.items[inner->function].name], "inner");
    }
}

/* Returns what could be read of a file that has been harmed at `place`. */
static uint64_t assert_intact_part_or_error(const struct scratch *file, size_t place)
{
    SCOPED(experiment_release) struct experiment *experiment = NULL;
    SCOPED(error_release) struct error *err = experiment_open(file->path, &experiment);
    assert_int_equal(err != NULL, place < FILE_HEADER_SIZE);
    if (err)
        return 0;
    assert_int_equal(experiment->status, EXPERIMENT_INCOMPLETE);
    assert_int_equal(experiment->warnings.count, 1);
    uint64_t total = total_of(experiment);
    assert_int_equal(total % ((uint64_t)EVENTS_PER_FLUSH * WEIGHT), 0);
    return total;
}

static void every_truncation_and_every_flipped_byte_leaves_the_same_intact_part(void **state)
{
    SCOPED(scratch_deinit) struct scratch file = scratch_create();
    SCOPED(buffer_deinit) struct buffer contents = {0};
    write_example(&file, &contents);
    uint64_t seed = 5;
    uint64_t before = 0;
    for (size_t place = 0; place < contents.size; place++) {
        scratch_set(&file, (struct bytes){contents.data, place});
        uint64_t total = assert_intact_part_or_error(&file, place);
        assert_true(total >= before);
        before = total;

        uint8_t bit = (uint8_t)(1 << next_random(&seed) % 8);
        contents.data[place] ^= bit;
        scratch_set(&file, buffer_bytes(&contents));
        contents.data[place] ^= bit;
        assert_int_equal(assert_intact_part_or_error(&file, place), total);
    }
    assert_int_equal(before, FLUSHES * EVENTS_PER_FLUSH * WEIGHT);
}

static void unknown_chunks_and_facts_are_skipped(void **state)
{
    SCOPED(scratch_deinit) struct scratch file = scratch_create();
    SCOPED(buffer_deinit) struct buffer contents = {0};
    SCOPED(chunk_codec_deinit) struct chunk_codec codec = {0};
    write_example(&file, &contents);
    chunk_append(&codec, (struct chunk_header){.kind = 4000}, text_bytes("from the future"), &contents);
    scratch_set(&file, buffer_bytes(&contents));
    SCOPED(writer_release) struct writer *writer = open_writer(&file, OUTPUT_EXTEND);
    writer_add_fact(writer, (struct fact_row){.key = 63, .subject = 999});
    writer_add_fact(writer, (struct fact_row){.key = 5000, .subject = 999});
    writer_add_fact(writer, (struct fact_row){FACT_HOST, .text = text_bytes("here")});
    assert_ok(writer_finish(writer, 0));

    SCOPED(experiment_release) struct experiment *experiment = open_experiment(&file);
    assert_int_equal(experiment->status, EXPERIMENT_COMPLETE);
    assert_string_equal((const char *)experiment->facts[FACT_HOST].text.data, "here");
}

static void a_reference_to_nothing_is_damage(void **state)
{
    SCOPED(scratch_deinit) struct scratch file = scratch_create();
    SCOPED(writer_release) struct writer *writer = open_writer(&file, OUTPUT_REPLACE);
    writer_add_stack(writer, (struct stack_row){.parent = 1});
    assert_ok(writer_finish(writer, 0));
    SCOPED(experiment_release) struct experiment *experiment = open_experiment(&file);
    assert_int_equal(experiment->status, EXPERIMENT_INCOMPLETE);
    assert_non_null(strstr(experiment->warnings.items[0], "row 1 is out of range"));
}

static struct error *add_host(const struct scratch *file)
{
    SCOPED(writer_release) struct writer *writer = open_writer(file, OUTPUT_EXTEND);
    writer_add_fact(writer, (struct fact_row){FACT_HOST, .text = text_bytes("added")});
    return writer_finish(writer, 0);
}

static void an_append_trims_a_torn_tail_but_never_good_chunks_behind_damage(void **state)
{
    SCOPED(scratch_deinit) struct scratch file = scratch_create();
    SCOPED(buffer_deinit) struct buffer contents = {0};
    write_example(&file, &contents);
    scratch_set(&file, (struct bytes){contents.data, contents.size - 5});
    assert_ok(add_host(&file));
    SCOPED(experiment_release) struct experiment *experiment = open_experiment(&file);
    assert_true(experiment->facts[FACT_HOST].known);
    assert_int_equal(experiment->status, EXPERIMENT_INCOMPLETE);

    contents.data[FILE_HEADER_SIZE] ^= 1;
    scratch_set(&file, buffer_bytes(&contents));
    assert_error_mentions(add_host(&file), "damaged at byte 16");
    assert_int_equal(lseek(file.fd, 0, SEEK_END), contents.size);
}

static void a_live_file_is_known_as_such_and_takes_additions(void **state)
{
    SCOPED(scratch_deinit) struct scratch file = scratch_create();
    SCOPED(writer_release) struct writer *writer = open_writer(&file, OUTPUT_REPLACE);
    assert_ok(writer_flush(writer));
    struct writer *second;
    assert_error_mentions(writer_open(file.path, OUTPUT_REPLACE, &second), "another sonde is recording");
    assert_ok(add_host(&file));
    add_events(writer, 10);
    assert_ok(writer_flush(writer));

    SCOPED(experiment_release) struct experiment *experiment = open_experiment(&file);
    assert_true(experiment->is_being_recorded);
    assert_true(experiment->facts[FACT_HOST].known);
    assert_int_equal(total_of(experiment), 10 * WEIGHT);
}

static void a_child_runs_what_its_parent_ran_when_it_forked(void **state)
{
    SCOPED(scratch_deinit) struct scratch file = scratch_create();
    SCOPED(writer_release) struct writer *writer = open_writer(&file, OUTPUT_REPLACE);
    uint32_t parent = writer_add_process(writer, (struct process_row){.pid = 1});
    writer_add_fact(writer, (struct fact_row){FACT_PROCESS_EXEC, parent, 10, .text = text_bytes("sh")});
    uint32_t child = writer_add_process(writer, (struct process_row){2, parent, 20});
    writer_add_fact(writer, (struct fact_row){FACT_PROCESS_EXEC, parent, 30, .text = text_bytes("make")});
    assert_ok(writer_finish(writer, 40));

    SCOPED(experiment_release) struct experiment *experiment = open_experiment(&file);
    assert_string_equal(experiment->programs.items[experiment->processes.items[child].program].name, "sh");
    assert_string_equal(experiment->programs.items[experiment->processes.items[parent].program].name, "make");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_is_read),
        cmocka_unit_test(every_truncation_and_every_flipped_byte_leaves_the_same_intact_part),
        cmocka_unit_test(unknown_chunks_and_facts_are_skipped),
        cmocka_unit_test(a_reference_to_nothing_is_damage),
        cmocka_unit_test(an_append_trims_a_torn_tail_but_never_good_chunks_behind_damage),
        cmocka_unit_test(a_live_file_is_known_as_such_and_takes_additions),
        cmocka_unit_test(a_child_runs_what_its_parent_ran_when_it_forked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
