#include "views/screen.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/macros.h"

enum { DEFAULT_WIDTH = 80, DEFAULT_HEIGHT = 50, MIN_WIDTH = 20 };

/* NULL if it is not set, or empty. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static size_t size_variable(const char *name, size_t fallback)
{
    const char *text = variable(name);
    if (!text)
        return fallback;
    char *end;
    long value = strtol(text, &end, 10);
    return *end || value <= 0 || value > UINT16_MAX ? fallback : (size_t)value;
}

static bool locale_is_utf8(void)
{
    static const char *const NAMES[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        const char *locale = variable(NAMES[i]);
        if (locale)
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

struct screen screen_of(int fd)
{
    struct screen screen = {.width = UNLIMITED, .height = DEFAULT_HEIGHT, .has_unicode = locale_is_utf8()};
    if (isatty(fd)) {
        struct winsize size;
        bool has_size = ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col && size.ws_row;
        screen.width = has_size ? size.ws_col : DEFAULT_WIDTH;
        screen.height = has_size ? size.ws_row : DEFAULT_HEIGHT;
        const char *terminal = variable("TERM");
        screen.can_redraw = terminal && strcmp(terminal, "dumb") != 0;
        screen.has_colour = screen.can_redraw && !variable("NO_COLOR");
    }
    screen.width = size_variable("COLUMNS", screen.width);
    screen.width = MAX(screen.width, MIN_WIDTH);
    screen.height = size_variable("LINES", screen.height);
    return screen;
}
