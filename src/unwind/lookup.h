/* Finds the code and the FDE at an address of a module. */
#pragma once

#include "unwind/fde.h"

/* The executable segment that holds `address`, or an empty range. */
static inline struct module_range module_code_at(const struct unwind_module *module, uint64_t address)
{
    for (size_t i = 0; i < MODULE_MAX_SEGMENTS; i++)
        if (address - module->code[i].address < module->code[i].bytes.size)
            return module->code[i];
    return (struct module_range){0};
}

static inline bool module_find_fde(struct unwind_module *module, uint64_t address, struct fde *fde)
{
    struct link_address link = {address};
    if (fde_find(&module->eh_frame, link, fde) || fde_find(&module->debug_frame, link, fde))
        return true;
    if (!module->load_more)
        return false;
    module->load_more(module);
    return fde_find(&module->debug_frame, link, fde);
}
