#include "util/buffer.h"

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    if (size == 0)
        return;
    memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_append_words(struct buffer *buffer, char *const *words)
{
    for (; *words; words++)
        buffer_append(buffer, *words, strlen(*words) + 1);
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    buffer_append_text(buffer, text);
}

const char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return (const char *)buffer->data;
}

char *buffer_take_text(struct buffer *buffer)
{
    buffer_text(buffer);
    char *text = (char *)buffer->data;
    *buffer = (struct buffer){0};
    return text;
}
