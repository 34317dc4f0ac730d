#include "export/export.h"
#include "query_fixture.h"

static char *fold(struct fixture *fixture)
{
    SCOPED(profile_release) struct profile *profile = fixture_load(fixture, (struct query){0});
    struct capture capture;
    export_folded(capture_begin(&capture), profile);
    return capture_end(&capture);
}

static void stacks_that_read_alike_are_one_line(void **state)
{
    SCOPED(fixture_deinit) struct fixture fixture = fixture_begin();
    fixture_sample(&fixture, "main|b", 4);
    fixture_sample(&fixture, "main|copy@/lib/libc.so.6", 2);
    fixture_sample(&fixture, "main|copy", 3);
    fixture_sample(&fixture, "main|a", 4);
    fixture_sample(&fixture, "main", 1);
    fixture_sample(&fixture, "main|never", 0);
    fixture_sample_stack(&fixture, 0, 6);
    SCOPED_FREE char *text = fold(&fixture);
    assert_string_equal(text, "main 1\nmain;copy 5\nmain;a 4\nmain;b 4\n[unknown] 6\n");
}

static void any_name_stays_one_frame_of_one_line(void **state)
{
    SCOPED(fixture_deinit) struct fixture fixture = fixture_begin();
    fixture_sample(&fixture, "f<[u8; 4]>|two\nlines\033[0m\xff 9", 3);
    SCOPED_FREE char *text = fold(&fixture);
    assert_string_equal(text, "f<[u8: 4]>;two\\x0alines\\x1b[0m\\xff 9 3\n");
}

static void a_very_deep_stack_is_whole(void **state)
{
    enum { DEPTH = 100000 };
    SCOPED(fixture_deinit) struct fixture fixture = fixture_begin();
    uint32_t frame = fixture_add_named_frame(&fixture, "f");
    uint32_t stack = 0;
    for (int i = 0; i < DEPTH; i++)
        stack = writer_add_stack(fixture.writer, (struct stack_row){stack, frame});
    fixture_sample_stack(&fixture, stack, 1);
    SCOPED_FREE char *text = fold(&fixture);
    assert_int_equal(strlen(text), 2 * DEPTH + 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stacks_that_read_alike_are_one_line),
        cmocka_unit_test(any_name_stays_one_frame_of_one_line),
        cmocka_unit_test(a_very_deep_stack_is_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
