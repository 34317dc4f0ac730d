/* The functions of an object that probes can be put on, found by name. */
#pragma once

#include "object/object.h"
#include "util/vec.h"

struct function {
    uint64_t address; /* by the link */
    uint64_t size;
    const char *symbol; /* the name that matched, as the linker knows it; it lives as long as the index */
};

typedef VEC(struct function) function_list;

struct function_index;

/* Cheap: tables are read when they are first needed. The object must outlive the index. */
struct function_index *function_index_create(struct object *object, const char *path);
void function_index_destroy(struct function_index *index);

/* Appends the functions that a user's PATTERN selects, each address once. */
void function_index_match(struct function_index *index, const char *pattern, bool is_program, function_list *found);
/* The function with exactly this symbol. Debug files are not opened for it. */
bool function_index_find(struct function_index *index, const char *symbol, struct function *function);

/* To be freed: what reports call it. */
char *function_display_name(const struct function *function);
/* Why its return address must be left alone, as a clause such as "it returns twice"; NULL if there is no reason. */
const char *function_return_obstacle(struct function_index *index, const struct function *function);

/* For a pattern that has matched nothing. Both are slow: they read every name, or all of the DWARF. */
enum { MOST_NEAR_NAMES = 4 };

/* Names that a user may have meant, the nearest first, in a form that serves as a pattern. A zeroed list is empty. */
struct near_names {
    char *names[MOST_NEAR_NAMES];
    size_t distances[MOST_NEAR_NAMES]; /* 0 if only case, scope or object differ */
    size_t count;
};

/* Merges this object's names into the list, whatever object the pattern asks for. */
void function_index_near_names(struct function_index *index, const char *pattern, struct near_names *near);
void near_names_deinit(struct near_names *near);
/* To be freed: a function into which DWARF says that one that matches was inlined, or NULL. */
char *function_index_inlined_into(struct function_index *index, const char *pattern, bool is_program);

bool function_index_has_go(struct function_index *index);
