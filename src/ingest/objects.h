/* The objects that a recording has met, each with one row in the file however often it is mapped.
 *
 * An object is opened when it is first mapped, and stays open while something maps it and for a while after. */
#pragma once

#include "ingest/mapped_file.h"
#include "ingest/namer.h"

struct known_object {
    uint32_t id;
    enum object_kind kind;
    char *path;
    struct object *object; /* NULL if it is not ELF, is closed, or cannot be had */
    struct error *problem; /* why it cannot be had, until that has been reported */
    bool is_from_memory;
    uint32_t users;       /* mappings */
    uint64_t idle_since;  /* in the order of releases */
    struct id_map frames; /* by offset */
};

struct objects {
    struct writer *writer;
    struct namer *namer;
    struct string_pool keys;
    VEC(struct known_object *) by_key;
    VEC(struct known_object *) idle; /* open, but not mapped */
    uint64_t releases;
};

void objects_deinit(struct objects *objects);

/* Never NULL. */
struct known_object *objects_find_mapped(struct objects *objects, const struct mapping_report *report);
/* An object with no file: the kernel, a marker, generated code. */
struct known_object *objects_find_abstract(struct objects *objects, enum object_kind kind, const char *name);

/* These count the mappings of an object. */
void objects_retain(struct objects *objects, struct known_object *known);
void objects_release(struct objects *objects, struct known_object *known);
