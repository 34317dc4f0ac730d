/* The kinds of code address. They are distinct types so that the compiler refuses to mix them up. */
#pragma once

#include <stdint.h>

/* A byte of an instruction in a running process. */
struct run_address {
    uint64_t value;
};

/* Where a call resumes: the byte after the call, which may belong to the next line or the next function. */
struct return_address {
    uint64_t value;
};

/* An address as the linker assigned it, and as symbols, DWARF and objdump give it. */
struct link_address {
    uint64_t value;
};

/* A position in an object's file. */
struct object_offset {
    uint64_t value;
};

/* The last byte of the call instruction: the address by which a caller's frame is named and unwound. */
static inline struct run_address call_site_of(struct return_address address)
{
    return (struct run_address){address.value - 1};
}
