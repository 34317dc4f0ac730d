/* Recognises code that cares where it was called from. */
#pragma once

#include "base/cursor.h"

/* Whether a function's first instructions read, change or pop its return address. */
bool uses_return_address(struct bytes function);
