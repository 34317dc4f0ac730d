/* Replaces functions for good, by a jump over their first bytes. No other thread may be running. */
#pragma once

#include <stdint.h>

#include "agent/symbols.h"

struct replacement {
    struct symbol function;
    uint64_t target;
};

/* The functions lie in one mapping. One that is missing or too short is left out. */
void replace_functions(const struct replacement *replacements, size_t count);
