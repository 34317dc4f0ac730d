/* The records that probes write about traced calls, each thread into a ring of its own. */
#pragma once

#include <stdint.h>

enum { PROBE_ID_BITS = 18, MAX_PROBES = 1 << PROBE_ID_BITS };

/* A call is known by its slot: the address of its return address. */
enum call_record_kind {
    /* These three have a slot and a probe. */
    CALL_RECORD_ENTER = 1,
    CALL_RECORD_TAIL,    /* entered by a jump from the traced call that has this slot; one return ends both */
    CALL_RECORD_UNTIMED, /* entered, but no return will be reported */
    CALL_RECORD_RETURN,  /* has a slot */
    CALL_RECORD_UNWOUND, /* an exception or a cancellation has left the innermost slot */
    CALL_RECORD_ESCAPE,  /* a longjmp leaves every slot below this one, or as many as stand in place of the probe */
    /* Values follow the record that they belong to, and have its stamp. */
    CALL_RECORD_NUMBER,  /* the word is the value */
    CALL_RECORD_TEXT,    /* the word holds 8 bytes of a string, which goes on in the next record unless one is NUL */
    CALL_RECORD_NO_TEXT, /* the word is the address of a string that could not be read */
};

enum { CALL_KIND_BITS = 4, CALL_LAP_BITS = 4, CALL_STAMP_SHIFT = CALL_KIND_BITS + CALL_LAP_BITS };

struct call_record {
    uint64_t word;
    /* The stamp's low bits, then the ring's lap, then the kind. It is written last. */
    uint64_t seal;
};

static inline uint64_t call_word(uint64_t slot, uint32_t probe)
{
    return slot >> 3 << PROBE_ID_BITS | probe;
}

static inline uint64_t call_record_slot(const struct call_record *record)
{
    return record->word >> PROBE_ID_BITS << 3;
}

static inline uint32_t call_record_probe(const struct call_record *record)
{
    return record->word & (MAX_PROBES - 1);
}

static inline enum call_record_kind call_record_kind(const struct call_record *record)
{
    return (enum call_record_kind)(record->seal & ((1 << CALL_KIND_BITS) - 1));
}

/* How far the record's stamp lies before `stamp`; negative if it is later. */
static inline int64_t call_record_age(const struct call_record *record, uint64_t stamp)
{
    return (int64_t)((stamp - (record->seal >> CALL_STAMP_SHIFT)) << CALL_STAMP_SHIFT) >> CALL_STAMP_SHIFT;
}

/* Which values a probe captures: those of the arguments that are passed in integer registers, and the result. */
enum value_type { VALUE_NONE, VALUE_INT, VALUE_LONG, VALUE_POINTER, VALUE_STRING };
/* A string is cut after MAX_VALUE_TEXT bytes, which is one more than is shown, so that the cut can be told. */
enum { MAX_VALUE_ARGUMENTS = 6, MAX_VALUE_TEXT = 127 };

struct value_types {
    uint8_t arguments[MAX_VALUE_ARGUMENTS]; /* one of VALUE_NONE has no record */
    uint8_t result;
};
