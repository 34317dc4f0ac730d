#include "experiment/call_steps.h"

void call_value_append(struct buffer *values, const struct call_value *value)
{
    buffer_append_byte(values, (uint8_t)(value->place << FORM_BITS | value->form));
    if (call_value_is_text(value)) {
        buffer_append_varint(values, value->text.size);
        buffer_append(values, value->text.data, value->text.size);
    } else {
        buffer_append_varint(values, value->form == FORM_INTEGER ? zigzag_encode(value->number) : value->number);
    }
}

struct call_value call_value_read(struct cursor *values)
{
    uint8_t tag = cursor_u8(values);
    struct call_value value = {.place = tag >> FORM_BITS, .form = tag & ((1 << FORM_BITS) - 1)};
    uint64_t number = cursor_varint(values);
    if (value.form >= FORM_COUNT)
        cursor_fail(values);
    else if (call_value_is_text(&value))
        value.text = cursor_bytes(values, number);
    else
        value.number = value.form == FORM_INTEGER ? zigzag_decode(number) : number;
    return value;
}
