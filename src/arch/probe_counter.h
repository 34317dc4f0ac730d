/* A prelude that finds the thread's seat and counts by itself, which takes less than half as long as calling the agent
 * for that, and six times the room. Where it finds no seat, it does what PRELUDE_CALL does. */
#pragma once

#include "arch/probe_code.h"

/* The way to a seat. A session starts with a byte that says whether thread pointers can be read. A seat starts with its
 * thread's pointer, the address of the thread's ID, and that ID. */
struct seat_path {
    uint64_t session;     /* the address of a word that points to it */
    uint32_t cache;       /* in a session, the offset of pointers to seats, which may be NULL */
    uint32_t hash_factor; /* the index into those is the thread pointer times this, */
    uint32_t hash_shift;  /* cut to 32 bits and shifted right by this */
    uint32_t counts;      /* in a seat, the offset of a word for each probe */
};

/* It is entered at COUNTER_ENTRY, and left at its end. */
enum { COUNTER_ENTRY = 20, COUNTER_SIZE = 100 };

/* The other arguments are as for prelude_write. */
void counter_write(const struct seat_path *path, uint32_t probe, uint64_t routine, uint64_t address, uint8_t *code);
uint32_t counter_pushed(uint32_t offset);
/* Whether a thread may hold a pointer to a session or a seat, by the bytes that end at its pc. */
bool counter_is_under_way(const struct seat_path *path, const uint8_t *before, size_t size);
