/* Whether code that is entered at one address can come to stand at another by jumps alone, so that both share one
 * return address: tail calls, PLT stubs and the cold parts of functions. */
#pragma once

#include "unwind/module.h"

enum reach {
    REACH_NO,
    REACH_YES,
    REACH_ANYWHERE, /* it makes a tail call through a pointer, or has too many ways to follow */
};

/* As a goal, this stands for any code outside the module. */
#define REACH_OUTSIDE ((struct link_address){UINT64_MAX})

enum reach code_reach(struct unwind_module *module, struct link_address entry, struct link_address goal);
