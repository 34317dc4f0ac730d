/* What the destination of text can show. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UNLIMITED SIZE_MAX

struct screen {
    size_t width; /* in columns, or UNLIMITED */
    size_t height;
    bool can_redraw; /* whether it is a terminal whose cursor can be moved */
    bool has_colour;
    bool has_unicode; /* whether lines may be drawn with more than ASCII */
};

/* From the terminal that `fd` refers to, if any, and from COLUMNS, LINES, NO_COLOR, TERM and the locale's variables. */
struct screen screen_of(int fd);
