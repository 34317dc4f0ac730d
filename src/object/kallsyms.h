/* The running kernel's symbols. */
#pragma once

#include "object/symbol_table.h"

/* Fills and finishes the table from text in the form of /proc/kallsyms, which it cuts into names and goes on
 * borrowing. Fails if the addresses are hidden. */
MUST_USE struct error *kallsyms_parse(struct buffer *text, struct symbol_table *table);
