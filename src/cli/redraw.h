/* Draws frame after frame in the same place on a terminal. */
#pragma once

#include <stdio.h>

void redraw_begin(FILE *out);
/* Over the frame before, with no blank screen in between. Lines beyond the screen would make it scroll. */
void redraw(FILE *out, const char *frame, size_t lines);
/* Draws above the cursor, and leaves messages and what is being typed in view below. `height` starts at 0, and is
 * kept from frame to frame. */
void redraw_on_top(FILE *out, const char *frame, size_t *height, size_t max_height);
