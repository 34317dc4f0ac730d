/* Large real objects, against which the unwinder's parts are compared with other tools. */
#pragma once

#include <unistd.h>

#include "object/object.h"
#include "unit.h"
#include "unwind/fde.h"

#define TEST_ON(test, object, path) ((struct CMUnitTest){#test " on " object, test, .initial_state = (path)})
#define TEST_ON_REAL_OBJECTS(test) \
    TEST_ON(test, "libc", LIBC_PATH), TEST_ON(test, "libstdc++", LIBSTDCXX_PATH), TEST_ON(test, "cc1plus", CC1PLUS_PATH)

/* Skips the test if the file is not installed. */
static inline struct object *open_real_object(const char *path)
{
    if (access(path, R_OK) != 0)
        skip();
    struct object *object = NULL;
    assert_ok(object_open(path, &object));
    return object;
}

/* Reads the FDE at or after `*offset`, and moves past it. */
static inline bool next_fde(const struct cfi_section *section, size_t *offset, struct fde *fde)
{
    while (*offset < section->frames.bytes.size) {
        bool found = fde_read(section, *offset, fde);
        *offset = cfi_next_record(section, *offset);
        if (found)
            return true;
    }
    return false;
}
