/* What `sonde record` says when it ends: where the wall time went, the top functions, and what to look at next. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "util/error.h"

/* `is_of_machine` leaves out the budget, which is about one program. */
MUST_USE struct error *summary_print(FILE *out, const char *path, bool is_of_machine);
