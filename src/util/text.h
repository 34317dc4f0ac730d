/* Text that comes from outside, which may hold any bytes. */
#pragma once

#include "util/buffer.h"

#define UTF8_INVALID UINT32_MAX

/* Reads one character. For a byte that starts no well-formed one, it steps over that byte and gives UTF8_INVALID. */
uint32_t utf8_next(struct cursor *cursor);

/* Appends the text with \xHH in place of invalid bytes and of characters that could steer a terminal. */
void text_append_printable(struct buffer *out, struct bytes text);
