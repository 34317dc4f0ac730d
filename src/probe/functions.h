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
