/* The formats of other tools in which a profile can be written. */
#pragma once

#include <stdio.h>

#include "query/profile.h"

struct export_format {
    const char *name;
    /* The caller checks the stream for errors. */
    void (*write)(FILE *out, const struct profile *profile);
};

/* `name` may be NULL. The error lists the formats that there are. */
MUST_USE struct error *export_format_find(const char *name, const struct export_format **format);

/* A line "outer;inner VALUE" for each distinct stack of names, in the order of the call tree. */
void export_folded(FILE *out, const struct profile *profile);
