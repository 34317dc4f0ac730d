#include "cli/redraw.h"

#include <string.h>

#define CURSOR_HOME "\033[H"
#define CLEAR_SCREEN "\033[2J"
#define CLEAR_LINE "\033[2K"
#define CLEAR_BELOW "\033[J"

void redraw_begin(FILE *out)
{
    fputs(CLEAR_SCREEN, out);
}

void redraw(FILE *out, const char *frame, size_t lines)
{
    fputs(CURSOR_HOME, out);
    for (; *frame && lines; lines--) {
        size_t length = strcspn(frame, "\n");
        fprintf(out, CLEAR_LINE "%.*s\n", (int)length, frame);
        frame += length + (frame[length] != '\0');
    }
    fputs(CLEAR_BELOW, out);
}
