/* Puts the records of captured values together, and gives each the place and type that its probe asked for. */
#pragma once

#include "experiment/call_steps.h"
#include "wire/calls.h"

/* A zeroed one expects nothing. */
struct call_capture {
    struct value_types expected; /* those that are still to come */
    bool is_waiting;             /* there are some */
    size_t text_size;
    uint8_t text[MAX_VALUE_TEXT + sizeof(uint64_t)];
};

static const struct value_types NO_VALUES = {{VALUE_NONE}};

static inline bool value_types_have_any(const struct value_types *types)
{
    return memcmp(types, &NO_VALUES, sizeof NO_VALUES) != 0;
}

static inline void call_capture_expect_arguments(struct call_capture *capture, const struct value_types *types)
{
    capture->expected = *types;
    capture->expected.result = VALUE_NONE;
    capture->is_waiting = memcmp(types->arguments, NO_VALUES.arguments, sizeof types->arguments) != 0;
    capture->text_size = 0;
}

/* VALUE_NONE expects nothing. */
static inline void call_capture_expect_result(struct call_capture *capture, uint8_t type)
{
    capture->expected = (struct value_types){.result = type};
    capture->is_waiting = type != VALUE_NONE;
    capture->text_size = 0;
}

/* Whether the record completes a value that was expected. Its text is valid until the next record. */
bool call_capture_take(struct call_capture *capture, const struct call_record *record, struct call_value *value);
