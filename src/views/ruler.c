#include "views/ruler.h"

#include <wchar.h>

#include "util/text.h"

/* No character before this one takes two columns. */
enum { FIRST_WIDE_CHARACTER = 0x1100 };

void ruler_deinit(struct ruler *ruler)
{
    if (ruler->locale)
        freelocale(ruler->locale);
}

static size_t character_width(struct ruler *ruler, uint32_t code)
{
    if (code < 0x80 || code == UTF8_INVALID)
        return 1;
    if (!ruler->has_tried_locale)
        ruler->locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    ruler->has_tried_locale = true;

    int width = -1;
    if (ruler->locale) {
        locale_t previous = uselocale(ruler->locale);
        width = wcwidth((wchar_t)code);
        uselocale(previous);
    }
    /* A guess that is too wide can only leave a line short. */
    return width >= 0 ? (size_t)width : 1U + (code >= FIRST_WIDE_CHARACTER);
}

size_t ruler_width(struct ruler *ruler, struct bytes text)
{
    size_t width = 0;
    for (struct cursor cursor = cursor_over(text); cursor_left(&cursor);)
        width += character_width(ruler, utf8_next(&cursor));
    return width;
}

size_t ruler_fit(struct ruler *ruler, struct bytes text, size_t width)
{
    for (struct cursor cursor = cursor_over(text); cursor_left(&cursor);) {
        size_t size = cursor.position;
        size_t needed = character_width(ruler, utf8_next(&cursor));
        if (needed > width)
            return size;
        width -= needed;
    }
    return text.size;
}
