/* Finds functions in the libraries that the program started with. The loader is not called: dlsym takes locks,
 * allocates, and changes what dlerror says. */
#pragma once

#include <stddef.h>

struct symbol {
    void *address; /* NULL if there is none */
    size_t size;
};

/* The definition that the agent's own hides, in its default version. */
struct symbol symbol_next(const char *name);
/* The C library's own, whoever else defines it. */
struct symbol symbol_in_libc(const char *name);
/* AddressSanitizer's shared library ends the program unless it is the first to be loaded. This hides the agent from
 * that check, whatever options the program gives it. The agent cannot be unloaded afterwards. */
void symbols_make_way_for_sanitizer(void);

/* The function that a hook of the same name stands in for. It is looked up once. */
#define NEXT(function)                                                              \
    ({                                                                              \
        static __typeof__(function) *_Atomic next_function;                         \
        if (!next_function)                                                         \
            next_function = (__typeof__(function) *)symbol_next(#function).address; \
        (__typeof__(function) *)next_function;                                      \
    })

/* Marks a hook, which takes the place of the library function of that name. */
#define HOOK __attribute__((visibility("default")))
