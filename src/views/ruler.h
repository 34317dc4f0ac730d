/* Measures UTF-8 text in a terminal's columns, whatever the user's locale. A zeroed ruler is ready. */
#pragma once

#include <locale.h>

#include "base/cursor.h"

struct ruler {
    locale_t locale; /* loaded at the first character beyond ASCII; stays NULL on a system that lacks it */
    bool has_tried_locale;
};

void ruler_deinit(struct ruler *ruler);
size_t ruler_width(struct ruler *ruler, struct bytes text);
/* How many of the text's bytes, in whole characters, fit in `width` columns. */
size_t ruler_fit(struct ruler *ruler, struct bytes text, size_t width);
