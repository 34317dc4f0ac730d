#include "views/call_values.h"

#include <inttypes.h>

#include "experiment/call_steps.h"
#include "util/text.h"

static void append_quoted(struct buffer *out, struct bytes text)
{
    buffer_append_byte(out, '"');
    size_t start = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] != '"' && text.data[i] != '\\')
            continue;
        text_append_printable(out, (struct bytes){text.data + start, i - start});
        buffer_append_byte(out, '\\');
        start = i;
    }
    if (start < text.size)
        text_append_printable(out, (struct bytes){text.data + start, text.size - start});
    buffer_append_byte(out, '"');
}

static void append_value(struct buffer *out, const struct call_value *value)
{
    if (call_value_is_text(value)) {
        append_quoted(out, value->text);
        buffer_append_text(out, value->form == FORM_CUT_TEXT ? "..." : "");
    } else if (value->form == FORM_INTEGER) {
        buffer_format(out, "%" PRId64, (int64_t)value->number);
    } else if (value->number == 0) {
        buffer_append_text(out, "NULL");
    } else {
        buffer_format(out, value->form == FORM_UNREADABLE ? "<unreadable 0x%" PRIx64 ">" : "0x%" PRIx64, value->number);
    }
}

size_t call_values_append(struct buffer *out, struct bytes values, struct bytes separator)
{
    size_t count = 0;
    for (struct cursor cursor = cursor_over(values); cursor_left(&cursor); count++) {
        struct call_value value = call_value_read(&cursor);
        if (count)
            buffer_append(out, separator.data, separator.size);
        for (; count + 1 < value.place; count++) {
            buffer_append_byte(out, '_');
            buffer_append(out, separator.data, separator.size);
        }
        append_value(out, &value);
    }
    return count;
}
