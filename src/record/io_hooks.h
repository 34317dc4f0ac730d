/* The functions of the C library that --io hooks. */
#pragma once

#include "probe/catalog.h"

extern const struct hook_spec IO_HOOKS[];
