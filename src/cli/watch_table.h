/* Prints the readings of `sonde watch`. */
#pragma once

#include "cli/analysis.h"
#include "record/watch.h"

/* Set the first three fields, and zero the rest. */
struct watch_table {
    struct presentation presentation;
    bool is_in_place;
    bool shows_cpu;
    /* The reading before. */
    uint64_t time;
    size_t lines; /* that it took of the screen */
    VEC(struct meter_sums) sums;
};

void watch_table_deinit(struct watch_table *table);
/* A watch's `on_reading`. */
struct error *watch_table_print(void *table, const struct watch_reading *reading);
