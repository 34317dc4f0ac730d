/* Finds the entries that -gsplit-dwarf has moved out of an object, in a .dwp package or in .dwo files.
 *
 * libdw reads packages only from version 0.191, and looks for .dwo files neither under another root nor beside a
 * program that was moved. So it is given each split unit as if that were a file of its own. */
#pragma once

#include "object/dwarf_file.h"
#include "object/object.h"
#include "object/warnings.h"

struct split_unit {
    Dwarf_Die root;
    uint64_t base_address; /* its skeleton's */
    struct dwarf_file dwarf;
    struct elf_file *dwo_file; /* NULL if it comes from the package */
};

struct split_finder {
    const struct object *object;
    const struct dwarf_file *skeletons;
    struct warnings *warnings; /* hears of the first unit that is missing */
    bool has_warned;
    bool has_sought_package;
    struct elf_file *package_file;
    struct dwarf_file package; /* only its sections */
    struct section_data package_index;
};

void split_finder_deinit(struct split_finder *finder);
/* NULL if the unit is no skeleton, or its other half is missing. The result must not outlive the finder. */
struct split_unit *split_unit_open(struct split_finder *finder, Dwarf_Die *skeleton);
void split_unit_destroy(struct split_unit *unit);
DEFINE_RELEASE(split_unit)
size_t split_unit_memory(const struct split_unit *unit);
