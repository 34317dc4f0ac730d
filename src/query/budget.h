/* The budget of a run: its wall time, divided so that the parts add up to it however many threads there were.
 *
 * The run is cut into slices. What a slice's CPU time covers of it is shared among those who ran. The rest is waiting,
 * and goes to the waits that most likely held the program up: first those of working threads for a CPU, then the main
 * thread's, then those of threads that do real work, then those of background threads, and last those that only wait
 * for another thread or a child. */
#pragma once

#include "experiment/experiment.h"

enum budget_part {
    BUDGET_USER, /* these three are of the processes that were started or attached to */
    BUDGET_SYSTEM,
    BUDGET_UNSAMPLED,
    BUDGET_CHILDREN,
    BUDGET_WAITING,
    BUDGET_UNRECORDED, /* paused, or in a process that could not be followed */
    BUDGET_PART_COUNT
};

/* Some of BUDGET_CHILDREN, which has no stack, or of BUDGET_WAITING. */
struct budget_item {
    enum budget_part part;
    uint32_t process;
    uint32_t stack;
    uint64_t amount;
};

struct budget {
    uint64_t wall;
    uint64_t parts[BUDGET_PART_COUNT];
    VEC(struct budget_item) items;
};

/* `budget` is to be released whether or not this fails. */
MUST_USE struct error *budget_compute(const struct experiment *experiment, struct budget *budget);
void budget_deinit(struct budget *budget);
