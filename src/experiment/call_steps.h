/* The contents of a calls_row: the steps that a thread took, how long after the one before, and the captured values.
 * docs/format.md specifies them. The numbers are stored in files: never change or reuse one. */
#pragma once

#include "experiment/rows.h"
#include "util/buffer.h"

/* A step is a varint. With one of these in its low bits it is an entry, and the other bits are the frame. */
enum call_entry {
    ENTRY_CALL = 1,
    ENTRY_TAIL = 2,    /* by a jump from the innermost open call */
    ENTRY_UNTIMED = 3, /* it opens no call, because its return cannot be seen */
};

enum { ENTRY_BITS = 2, ENTRY_MASK = (1 << ENTRY_BITS) - 1 };

/* The other steps. All but STEP_VALUE end the innermost open call. */
enum call_step {
    STEP_RETURNED = 0,
    STEP_LEFT = 4,       /* by an exception, a longjmp or a switch of stacks */
    STEP_UNFINISHED = 8, /* it still ran when the thread or the tracing ended */
    STEP_REPLACED = 12,  /* a chain of tail calls came back to it, or to a call that it is nested in */
    STEP_VALUE = 16,     /* takes no delay but a value, which belongs to the latest entry or exit */
};

/* No thread has more calls open. */
enum { MAX_OPEN_CALLS = 1 << 20 };

enum call_value_form {
    FORM_INTEGER = 0, /* signed, as a zigzag varint */
    FORM_ADDRESS = 1,
    FORM_TEXT = 2,
    FORM_CUT_TEXT = 3,
    FORM_UNREADABLE = 4, /* the address of a string */
    FORM_COUNT
};

/* A value starts with a byte that has its place above its form. */
enum { FORM_BITS = 4 };
/* Arguments have the places 1 to MAX_ARGUMENT_PLACE. */
enum { PLACE_OF_RESULT = 0, MAX_ARGUMENT_PLACE = 15 };

struct call_value {
    uint32_t place;
    enum call_value_form form;
    uint64_t number;
    struct bytes text;
};

static inline bool call_value_is_text(const struct call_value *value)
{
    return value->form == FORM_TEXT || value->form == FORM_CUT_TEXT;
}

void call_value_append(struct buffer *values, const struct call_value *value);
/* The cursor fails on a malformed one. */
struct call_value call_value_read(struct cursor *values);

/* Reads one row's steps, and checks them against the calls that are open. */
struct step_reader {
    struct cursor steps;
    struct cursor delays;
    struct cursor values;
    uint64_t time; /* of the latest step */
    uint64_t end;
    size_t frame_count;
    bool is_malformed;
};

/* Nearly all steps and delays take one byte or two. */
static inline uint64_t step_reader_varint(struct cursor *cursor)
{
    if (likely(cursor->position + 1 < cursor->size)) {
        const uint8_t *bytes = cursor->data + cursor->position;
        if (likely(bytes[0] < 0x80)) {
            cursor->position++;
            return bytes[0];
        }
        if (likely(bytes[1] < 0x80)) {
            cursor->position += 2;
            return (bytes[0] & 0x7fU) | (uint64_t)bytes[1] << 7;
        }
    }
    return cursor_varint(cursor);
}

/* `time` is that of the thread's latest step. */
static inline struct step_reader step_reader_over(const struct calls_row *row, uint64_t time, size_t frame_count)
{
    struct bytes steps = row->time < time ? (struct bytes){0} : row->steps;
    return (struct step_reader){cursor_over(steps), cursor_over(row->delays),  cursor_over(row->values),
                                row->time,          row->time + row->duration, frame_count,
                                row->time < time};
}

/* False at the row's end, or if it is malformed. `depth` calls are open. A caller that wants the values reads one
 * from `values` for each STEP_VALUE. */
static inline bool step_reader_next(struct step_reader *reader, size_t depth, uint64_t *step)
{
    if (!cursor_left(&reader->steps))
        return false;
    *step = step_reader_varint(&reader->steps);
    if (unlikely(*step == STEP_VALUE))
        return true;
    uint64_t delay = step_reader_varint(&reader->delays);
    bool fits = *step & ENTRY_MASK ? *step >> ENTRY_BITS < reader->frame_count && depth < MAX_OPEN_CALLS
                                   : *step < STEP_VALUE && depth > 0;
    if (unlikely(!fits || delay > reader->end - reader->time)) {
        reader->is_malformed = true;
        return false;
    }
    reader->time += delay;
    return true;
}

/* To be asked at the row's end. */
static inline bool step_reader_failed(const struct step_reader *reader)
{
    return reader->is_malformed || reader->steps.failed || reader->delays.failed || reader->values.failed;
}
