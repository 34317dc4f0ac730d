/* The names of an object's variables. The table borrows nothing, so it outlives the object. A zeroed one is empty. */
#pragma once

#include "object/object.h"
#include "object/range_index.h"
#include "util/arena.h"
#include "util/buffer.h"

struct data_names {
    struct range_index ranges;
    VEC(const char *) names;
    struct arena arena;
};

/* Whether the object, once it is loaded, has writable memory at a link address. */
bool object_has_data_at(const struct object *object, uint64_t address);

/* From the object's symbols, or else those of its debug file. */
void data_names_load(struct data_names *names, const struct object *object);
void data_names_deinit(struct data_names *names);
/* Appends "name" or "name+OFFSET", in decimal bytes. Returns false if no variable covers the link address. */
bool data_names_append(const struct data_names *names, uint64_t address, struct buffer *name);
