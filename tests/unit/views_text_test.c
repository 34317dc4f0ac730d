#include "query_fixture.h"
#include "views/format.h"
#include "views/outline.h"
#include "views/printer.h"
#include "views/view.h"

static void amounts_have_three_digits_and_shares_never_round_to_all_or_nothing(void **state)
{
    assert_string_equal(format_amount(999, "ns").text, "999 ns");
    assert_string_equal(format_amount(999600, "ns").text, "1.00 ms");
    assert_string_equal(format_amount(7200 * SECOND, "ns").text, "7200 s");
    assert_string_equal(format_amount(1536, "bytes").text, "1.50 KiB");
    assert_string_equal(format_amount(UINT64_MAX, "count").text, "18,446,744,073,709,551,615");
    assert_string_equal(format_share(1, 100000).text, "<0.1%");
    assert_string_equal(format_share(99999, 100000).text, "99.9%");
    assert_string_equal(format_share(0, 0).text, "0.0%");
}

static void assert_fits_as(struct cell cell, size_t width, const char *expected)
{
    SCOPED(printer_deinit) struct printer printer = {NULL, &(struct screen){.width = width}};
    SCOPED(buffer_deinit) struct buffer text = {0};
    printer_fit_cell(&printer, &cell, width, &text);
    assert_string_equal(buffer_text(&text), expected);
}

static void a_name_gives_up_what_tells_least(void **state)
{
    struct cell method = function_cell("outer::list<int, long>::append(char const*)");
    assert_fits_as(method, 40, "outer::list<int, long>::append");
    assert_fits_as(method, 25, "outer::list<>::append");
    assert_fits_as(method, 16, "..::list::append");
    assert_fits_as(function_cell("libcrypto.so.3+0x1f20"), 15, "libcry..+0x1f20");
    assert_fits_as(command_cell("/usr/lib/gcc/cc1 -o /tmp/a.s"), 20, "cc1 -o /tmp/a.s");
    assert_fits_as(text_cell("\u4f5c\u696d\u4f5c"), 5, "\u4f5c..");
}

static struct profile *random_profile(struct fixture *fixture)
{
    uint64_t seed = 4;
    for (int i = 0; i < 300; i++) {
        SCOPED(buffer_deinit) struct buffer names = {0};
        buffer_append_text(&names, "main");
        for (uint64_t depth = next_random(&seed) % 30; depth; depth--)
            buffer_format(&names, "|a_long_namespace::function_%d(int)", (int)(next_random(&seed) % 3));
        fixture_sample(fixture, buffer_text(&names), 1 + next_random_of_any_width(&seed) % SECOND);
    }
    return fixture_load(fixture, (struct query){0});
}

static void an_outline_keeps_to_its_limit_and_loses_no_node_silently(void **state)
{
    SCOPED(fixture_deinit) struct fixture fixture = fixture_begin();
    SCOPED(profile_release) struct profile *profile = random_profile(&fixture);
    SCOPED(outline_deinit) struct outline whole = outline_make(profile, UNLIMITED);
    uint64_t self = 0;
    vec_for(row, &whole.rows)
        self += row->self;
    assert_int_equal(self, profile->total);
    assert_int_equal(whole.left_out, 0);
    for (size_t limit = 1; limit < 60; limit++) {
        SCOPED(outline_deinit) struct outline outline = outline_make(profile, limit);
        assert_in_range(outline.rows.count, 1, limit);
        assert_int_equal(outline.rows.count + outline.left_out, whole.rows.count);
    }
}

static void a_deep_tree_fits_every_width(void **state)
{
    SCOPED(fixture_deinit) struct fixture fixture = fixture_begin();
    SCOPED(profile_release) struct profile *profile = random_profile(&fixture);
    const struct view *view = NULL;
    assert_ok(view_find("tree", &view));
    for (struct screen screen = {.width = 20}; screen.width < 120; screen.width++) {
        SCOPED(document_deinit) struct document document = {0};
        assert_ok(view_build(view, &(struct view_request){profile, 100, NULL, &screen}, &document));
        struct capture capture;
        render_text(capture_begin(&capture), &document, &screen);
        SCOPED_FREE char *text = capture_end(&capture);
        for (char *rest = text; rest;)
            assert_in_range(strlen(strsep(&rest, "\n")), 0, screen.width);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(amounts_have_three_digits_and_shares_never_round_to_all_or_nothing),
        cmocka_unit_test(a_name_gives_up_what_tells_least),
        cmocka_unit_test(an_outline_keeps_to_its_limit_and_loses_no_node_silently),
        cmocka_unit_test(a_deep_tree_fits_every_width),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
