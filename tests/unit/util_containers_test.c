#include "unit.h"

#include <errno.h>

#include "util/buffer.h"
#include "util/string_pool.h"

static void id_map_agrees_with_an_array(void **state)
{
    enum { KEYS = 300 };
    uint32_t expected[KEYS];
    memset(expected, 0xff, sizeof expected);
    SCOPED(id_map_deinit) struct id_map map = {0};
    uint64_t seed = 2;
    for (uint32_t step = 0; step < 200000; step++) {
        uint64_t key = next_random(&seed) % KEYS;
        assert_int_equal(id_map_get(&map, key << 40), expected[key]);
        if (next_random(&seed) % 2) {
            id_map_set(&map, key << 40, step);
            expected[key] = step;
        } else {
            id_map_remove(&map, key << 40);
            expected[key] = ID_NONE;
        }
    }
}

static void string_pool_keeps_one_stable_copy(void **state)
{
    SCOPED(string_pool_deinit) struct string_pool pool = {0};
    assert_int_equal(string_pool_intern(&pool, text_bytes("")), 0);
    const char *first = string_pool_text(&pool, string_pool_intern(&pool, text_bytes("name 0")));
    for (uint32_t i = 0; i < 40000; i++) {
        SCOPED_FREE char *name = xformat("name %u", i % 20000);
        assert_int_equal(string_pool_intern(&pool, text_bytes(name)), 1 + i % 20000);
    }
    assert_ptr_equal(string_pool_text(&pool, 1), first);
    assert_int_equal(string_pool_find(&pool, text_bytes("name 20000")), ID_NONE);
}

static void vec_zeroes_what_it_adds(void **state)
{
    SCOPED_VEC VEC(int) numbers = {0};
    for (int i = 1; i <= 100; i++)
        vec_push(&numbers, i);
    vec_resize(&numbers, 10);
    vec_resize(&numbers, 1000);
    int sum = 0;
    vec_for(number, &numbers)
        sum += *number;
    assert_int_equal(sum, 55);
}

static void errors_gather_context(void **state)
{
    SCOPED(error_release) struct error *err = error_wrap(error_from_errno(ENOENT, "cannot open %s", "a"), "step %d", 2);
    assert_string_equal(error_message(err), "step 2: cannot open a: No such file or directory");
    assert_int_equal(error_code(err), ENOENT);
    assert_null(error_advice(err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(id_map_agrees_with_an_array),
        cmocka_unit_test(string_pool_keeps_one_stable_copy),
        cmocka_unit_test(vec_zeroes_what_it_adds),
        cmocka_unit_test(errors_gather_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
