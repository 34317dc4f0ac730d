/* The views of a profile. They know nothing of any particular metric. */
#pragma once

#include "query/profile.h"
#include "views/document.h"

struct view_request {
    const struct profile *profile;
    size_t limit;                /* of rows, or UNLIMITED */
    const char *function;        /* a pattern, for a view that `needs_function` */
    const struct screen *screen; /* NULL unless the document is to be printed as text */
    bool sorts_by_total;         /* for a view that `can_sort`; otherwise by self */
    bool has_own_limit;          /* it is the user's, and not what fits the screen */
};

struct view {
    const char *name;
    enum profile_detail detail; /* what its profile must be loaded with */
    /* Adds one table, named "rows". For text it may add others instead. */
    struct error *(*build)(const struct view_request *request, struct document *document);
    bool needs_function;
    bool can_sort;
};

/* The error lists the views that there are. */
MUST_USE struct error *view_find(const char *name, const struct view **view);
/* Fills an empty document, which borrows from the profile. */
MUST_USE struct error *view_build(const struct view *view, const struct view_request *request,
                                  struct document *document);

/* Prints a table of the `count` functions with the most self value, to fit the screen that `out` is. */
void view_print_top_functions(FILE *out, const struct profile *profile, size_t count);
