/* Says why a pattern may have matched nothing. */
#pragma once

#include "probe/catalog.h"

/* To be freed: a sentence without the final stop. It opens the objects that the catalog has met again. */
char *unmatched_explain(const struct catalog *catalog, const char *pattern);
