/* A user's pattern, tried on candidates one by one. While none has matched it remembers the nearest, so that a search
 * in vain can say what may have been meant. */
#pragma once

#include "experiment/rows.h"
#include "util/error.h"

enum { SEARCH_MAX_SUGGESTIONS = 4 };

struct suggestion {
    char *text;
    size_t distance;
};

/* Set the pattern, which is borrowed, and zero the rest. */
struct search {
    const char *pattern;
    bool has_matched;
    struct suggestion nearest[SEARCH_MAX_SUGGESTIONS];
};

void search_deinit(struct search *search);

/* A process or thread, by its ID or its name. */
bool search_try_task(struct search *search, uint32_t id, const char *name);
bool search_try_object(struct search *search, const char *path);
bool search_try_function(struct search *search, const char *name, const char *object_path, enum object_kind kind);

/* "no NOUN matches 'PATTERN'", with the nearest candidates as its advice. */
MAKES_ERROR struct error *search_failure(const struct search *search, const char *noun);
