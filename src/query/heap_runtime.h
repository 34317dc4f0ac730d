/* Tells, by the stack that allocated it, whether a block is one that the C or C++ runtime keeps for itself and never
 * frees: stdio's buffers, the loader's tables, locales and the like. What a runtime hands to its caller, as strdup and
 * fopen do, is the caller's. */
#pragma once

#include "experiment/experiment.h"

/* Set the first field, and zero the rest. */
struct runtime_judge {
    const struct experiment *experiment;
    uint8_t *by_frame;
    uint8_t *by_stack;
    struct buffer scratch;
};

void runtime_judge_deinit(struct runtime_judge *judge);
bool runtime_owns(struct runtime_judge *judge, uint32_t stack);
