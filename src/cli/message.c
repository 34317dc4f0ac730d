#include "cli/message.h"

#include <stdio.h>

#include "util/text.h"

static void print_line(const char *prefix, const char *text)
{
    SCOPED(buffer_deinit) struct buffer line = {0};
    text_append_printable(&line, text_bytes(text));
    fprintf(stderr, "%s%s\n", prefix, buffer_text(&line));
}

void message_error(struct error *err)
{
    print_line("sonde: ", error_message(err));
    if (error_advice(err))
        print_line("       ", error_advice(err));
    error_destroy(err);
}

void message_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    print_line("sonde: ", text);
}
