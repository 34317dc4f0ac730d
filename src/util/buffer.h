/* A growing run of bytes, for binary output and for text. A zeroed one is empty. */
#pragma once

#include "base/cursor.h"
#include "base/varint.h"
#include "util/vec.h"

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

void buffer_deinit(struct buffer *buffer);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
/* Each word of a list that ends with NULL, with its NUL. */
void buffer_append_words(struct buffer *buffer, char *const *words);
PRINTF_LIKE(2) void buffer_format(struct buffer *buffer, const char *format, ...);
/* The contents as a string, valid until the next change. */
const char *buffer_text(struct buffer *buffer);
/* Hands the contents over as a string to be freed, and leaves the buffer empty. */
char *buffer_take_text(struct buffer *buffer);

/* Room for `size` more bytes. The caller fills it and adds to `buffer->size`. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (unlikely(!buffer->data || size > buffer->capacity - buffer->size))
        buffer->data = vec_grow(buffer->data, &buffer->capacity, buffer->size + size, 1);
    return buffer->data + buffer->size;
}

static inline void buffer_append_byte(struct buffer *buffer, uint8_t byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->size++;
}

static inline void buffer_append_varint(struct buffer *buffer, uint64_t value)
{
    uint8_t *room = buffer_reserve(buffer, VARINT_MAX_BYTES);
    buffer->size += varint_encode(room, value);
}

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data, buffer->size};
}

/* A string's bytes, without the NUL. NULL gives none. */
static inline struct bytes text_bytes(const char *text)
{
    return (struct bytes){(const uint8_t *)text, text ? strlen(text) : 0};
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}
