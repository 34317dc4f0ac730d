#include "ingest/call_capture.h"

/* The type of the next value, which is VALUE_NONE if none is expected. */
static uint8_t *next_expected(struct call_capture *capture, uint32_t *place)
{
    for (*place = 1; *place <= MAX_VALUE_ARGUMENTS; ++*place)
        if (capture->expected.arguments[*place - 1] != VALUE_NONE)
            return &capture->expected.arguments[*place - 1];
    *place = PLACE_OF_RESULT;
    return &capture->expected.result;
}

static bool take_text(struct call_capture *capture, uint64_t word, struct call_value *value)
{
    char *piece = (char *)capture->text + capture->text_size;
    memcpy(piece, &word, sizeof word);
    size_t size = strnlen(piece, sizeof word);
    capture->text_size += size;
    bool is_cut = capture->text_size >= MAX_VALUE_TEXT;
    value->form = is_cut ? FORM_CUT_TEXT : FORM_TEXT;
    value->text = (struct bytes){capture->text, is_cut ? MAX_VALUE_TEXT - 1 : capture->text_size};
    return is_cut || size < sizeof word;
}

bool call_capture_take(struct call_capture *capture, const struct call_record *record, struct call_value *value)
{
    *value = (struct call_value){.number = record->word};
    uint8_t *type = next_expected(capture, &value->place);
    if (*type == VALUE_NONE)
        return false;
    if (call_record_kind(record) == CALL_RECORD_TEXT) {
        if (!take_text(capture, record->word, value))
            return false;
    } else if (call_record_kind(record) == CALL_RECORD_NO_TEXT) {
        value->form = FORM_UNREADABLE;
    } else if (*type == VALUE_INT) {
        value->number = (uint64_t)(int32_t)record->word;
    } else if (*type != VALUE_LONG) {
        value->form = FORM_ADDRESS;
    }
    *type = VALUE_NONE;
    uint32_t place;
    capture->is_waiting = *next_expected(capture, &place) != VALUE_NONE;
    capture->text_size = 0;
    return true;
}
