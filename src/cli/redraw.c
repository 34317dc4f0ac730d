#include "cli/redraw.h"

#include <string.h>

#include "base/macros.h"

#define CURSOR_HOME "\033[H"
#define CLEAR_SCREEN "\033[2J"
#define CLEAR_LINE "\033[2K"
#define CLEAR_BELOW "\033[J"
#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define INSERT_LINES "\033[%zuL"

void redraw_begin(FILE *out)
{
    fputs(CLEAR_SCREEN CURSOR_HOME, out);
    fflush(out);
}

static size_t count_lines(const char *frame)
{
    size_t count = 0;
    for (; *frame; frame++)
        count += *frame == '\n' || !frame[1];
    return count;
}

static void draw(FILE *out, const char *frame, size_t lines)
{
    fputs(CURSOR_HOME, out);
    for (; lines; lines--) {
        size_t length = strcspn(frame, "\n");
        fprintf(out, CLEAR_LINE "%.*s\n", (int)length, frame);
        frame += length + (frame[length] != '\0');
    }
}

void redraw(FILE *out, const char *frame, size_t lines)
{
    draw(out, frame, MIN(count_lines(frame), lines));
    fputs(CLEAR_BELOW, out);
}

void redraw_on_top(FILE *out, const char *frame, size_t *height, size_t max_height)
{
    size_t before = MIN(*height, max_height);
    *height = MIN(MAX(count_lines(frame) + 1, before), max_height);
    for (size_t i = before; i < *height; i++)
        fputc('\n', out);
    fputs(SAVE_CURSOR, out);
    if (*height > before)
        fprintf(out, CURSOR_HOME INSERT_LINES, *height - before);
    draw(out, frame, *height);
    fputs(RESTORE_CURSOR, out);
}
