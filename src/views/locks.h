/* What the views of locks and deadlocks share, and their parts of what `sonde record` says. */
#pragma once

#include "query/profile.h"
#include "views/printer.h"

const char *lock_kind_name(enum lock_kind kind);
/* Its symbol, or else where it was first used. It lives as long as the table. */
const char *lock_name(struct table *table, const struct lock_stats *stats, const struct profile_lock *lock);
/* "FILE:LINE", or else the object. */
struct cell lock_place_cell(struct table *table, const struct lock_frame *frame);
/* The functions, outermost first. */
struct cell lock_stack_cell(struct table *table, const struct lock_stats *stats, struct lock_site site);

/* Prints nothing if locks were not recorded. */
MUST_USE struct error *summary_print_locks(struct printer *printer, struct experiment *experiment);
/* Prints one deadlock of the file at `path`. */
MUST_USE struct error *deadlock_print(FILE *out, const char *path, uint32_t number);
