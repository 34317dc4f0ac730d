/* Merges experiments' stacks, which are of addresses, into a profile's call tree, which is of functions. */
#pragma once

#include "query/frames.h"
#include "query/profile.h"

/* Set the first two fields, and zero the rest. */
struct stack_merger {
    struct profile *profile;
    enum profile_detail detail;
    struct id_map places;    /* (object path, file) in the profile's strings -> a number */
    struct id_map functions; /* (that number, name) -> function */
};

void stack_merger_deinit(struct stack_merger *merger);
/* The function's place in the profile, to which it is added if it is new. */
uint32_t stack_merger_function(struct stack_merger *merger, struct function_identity identity);
/* `values` is indexed by the experiment's stacks, and `hidden_objects` by its objects. */
void stack_merger_add(struct stack_merger *merger, const struct experiment *experiment, const uint64_t *values,
                      const bool *hidden_objects);
/* Finishes the tree, and sets the functions' costs. */
void stack_merger_finish(struct stack_merger *merger);
