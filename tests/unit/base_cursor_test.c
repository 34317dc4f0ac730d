#include "unit.h"

#include "base/cursor.h"
#include "base/varint.h"

#define CURSOR(...) cursor_over((struct bytes){(const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})})

static void integers_are_little_endian(void **state)
{
    struct cursor cursor = CURSOR(1, 2, 3, 4, 5, 6, 7);
    assert_int_equal(cursor_u8(&cursor), 1);
    assert_int_equal(cursor_u16(&cursor), 0x0302);
    assert_int_equal(cursor_u32(&cursor), 0x07060504);
    assert_false(cursor.failed);
}

static void a_failure_sticks(void **state)
{
    struct cursor cursor = CURSOR(1, 2, 3);
    assert_int_equal(cursor_u32(&cursor), 0);
    cursor_seek(&cursor, 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);
}

static void leb128_has_known_values(void **state)
{
    struct cursor cursor = CURSOR(0xb9, 0x64, 0x7e, 0xff, 0x7e, 0xff, 0x00);
    assert_int_equal(cursor_varint(&cursor), 12857);
    assert_int_equal(cursor_signed_varint(&cursor), -2);
    assert_int_equal(cursor_signed_varint(&cursor), -129);
    assert_int_equal(cursor_signed_varint(&cursor), 127);
}

static void unfinished_values_fail(void **state)
{
    struct cursor number = CURSOR(0x80, 0x80);
    cursor_varint(&number);
    assert_true(number.failed);
    struct cursor text = CURSOR('a', 'b');
    assert_string_equal(cursor_string(&text), "");
    assert_true(text.failed);
}

static void varints_and_zigzag_round_trip(void **state)
{
    uint64_t seed = 1;
    for (int i = 0; i < 100000; i++) {
        uint64_t value = next_random_of_any_width(&seed);
        value = i % 2 ? value : 0 - value;
        uint8_t encoded[VARINT_MAX_BYTES];
        struct cursor cursor = cursor_over((struct bytes){encoded, varint_encode(encoded, zigzag_encode(value))});
        assert_int_equal(zigzag_decode(cursor_varint(&cursor)), value);
        assert_int_equal(cursor_left(&cursor), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_little_endian),    cmocka_unit_test(a_failure_sticks),
        cmocka_unit_test(leb128_has_known_values),       cmocka_unit_test(unfinished_values_fail),
        cmocka_unit_test(varints_and_zigzag_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
