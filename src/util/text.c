#include "util/text.h"

uint32_t utf8_next(struct cursor *cursor)
{
    static const uint32_t SMALLEST[] = {0, 0x80, 0x800, 0x10000};
    uint8_t lead = cursor_u8(cursor);
    if (lead < 0x80)
        return lead;
    if (lead < 0xc0 || lead >= 0xf8)
        return UTF8_INVALID;

    unsigned more = 1U + (lead >= 0xe0) + (lead >= 0xf0);
    uint32_t code = lead & 0x3fU >> more;
    struct cursor rest = *cursor;
    for (unsigned i = 0; i < more; i++) {
        uint8_t byte = cursor_u8(&rest);
        if ((byte & 0xc0) != 0x80)
            return UTF8_INVALID;
        code = code << 6 | (byte & 0x3fU);
    }
    if (code < SMALLEST[more] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return UTF8_INVALID;
    *cursor = rest;
    return code;
}

static bool is_printable(uint32_t code)
{
    bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool breaks_or_reorders_lines = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code != UTF8_INVALID && !is_control && !breaks_or_reorders_lines;
}

void text_append_printable(struct buffer *out, struct bytes text)
{
    struct cursor cursor = cursor_over(text);
    while (cursor_left(&cursor)) {
        size_t start = cursor.position;
        if (is_printable(utf8_next(&cursor)))
            buffer_append(out, text.data + start, cursor.position - start);
        else
            for (size_t i = start; i < cursor.position; i++)
                buffer_format(out, "\\x%02x", text.data[i]);
    }
}
