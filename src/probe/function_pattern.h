/* A user's PATTERN as it applies to one object, prepared so that most symbols are ruled out without being demangled. */
#pragma once

#include <stdbool.h>

struct function_pattern {
    char *name;             /* without the object */
    char *needle;           /* what any symbol that matches must contain */
    bool is_needle_mangled; /* a mangled name would have it letter for letter too */
    bool is_glob;
    bool matches_all;
};

/* False if nothing in this object can match. It is to be deinitialised either way. */
bool function_pattern_init(struct function_pattern *pattern, const char *text, const char *path, bool is_program);
void function_pattern_deinit(struct function_pattern *pattern);
bool function_pattern_may_match(const struct function_pattern *pattern, const char *symbol);
