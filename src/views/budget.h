/* The budget of a run as a table: its parts, and under them the largest children and waits. */
#pragma once

#include "query/budget.h"
#include "views/table.h"

/* `table` is to be released. */
void budget_table_init(struct table *table, const struct experiment *experiment, const struct budget *budget);
