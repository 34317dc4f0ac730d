/* The stack reads of one step. It notes what lay outside the window, so that the step can be tried in another. */
#pragma once

#include "unwind/walk.h"

struct stack_reader {
    const struct stack_window *window;
    uint64_t lowest; /* of the addresses asked for */
    bool missed;
};

static inline bool window_holds(const struct stack_window *window, uint64_t address, uint64_t size)
{
    uint64_t offset = address - window->start;
    return offset <= window->bytes.size && size <= window->bytes.size - offset;
}

static inline struct stack_reader stack_reader_over(const struct stack_window *window)
{
    return (struct stack_reader){.window = window, .lowest = UINT64_MAX};
}

/* Reads an integer of 1 to 8 bytes. Outside the window it gives 0, and sets `missed`. */
static inline uint64_t stack_read(struct stack_reader *reader, uint64_t address, size_t size)
{
    struct cursor cursor = cursor_over(reader->window->bytes);
    cursor_seek(&cursor, address - reader->window->start);
    uint64_t value = cursor_unsigned(&cursor, size);
    reader->lowest = MIN(reader->lowest, address);
    reader->missed |= cursor.failed;
    return value;
}
