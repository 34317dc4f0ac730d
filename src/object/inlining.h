/* Searches DWARF for a function that has been inlined. */
#pragma once

#include "object/object.h"

struct inlining_query {
    const char *pattern; /* without an object */
    bool is_glob;
};

/* To be freed: the name of a function that holds an inlined copy of one that matches. NULL if there is none, or no
 * DWARF on this machine. It may read all of the DWARF. */
char *inlining_find_caller(const struct object *object, struct inlining_query query);
