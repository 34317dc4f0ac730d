/* Draws frame after frame in the same place on a terminal. */
#pragma once

#include <stdio.h>

void redraw_begin(FILE *out);
/* Over the frame before, with no blank screen in between. Lines beyond the screen would make it scroll. */
void redraw(FILE *out, const char *frame, size_t lines);
