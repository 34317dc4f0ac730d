/* A libdw handle on just the sections that naming needs, which saves decompressing the others. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "object/section_data.h"

enum dwarf_section {
    DWARF_INFO,
    DWARF_TYPES,
    DWARF_ABBREV,
    DWARF_STR,
    DWARF_STR_OFFSETS,
    DWARF_ADDR,
    DWARF_RANGES,
    DWARF_RNGLISTS,
    DWARF_LINE,
    DWARF_LINE_STR,
    DWARF_SECTION_COUNT,
};

/* Real entries nest far less than this. It bounds recursion, and chains of references, on damaged ones. */
enum { DWARF_MAX_DEPTH = 256 };

struct dwarf_file {
    Dwarf *dwarf;
    Elf *elf;
    void *image;
    struct section_data sections[DWARF_SECTION_COUNT];
};

/* Borrows `source`. The file is to be deinitialised even if this fails. */
MUST_USE struct error *dwarf_file_init(struct dwarf_file *file, const struct elf_file *source);
void dwarf_file_deinit(struct dwarf_file *file);
size_t dwarf_file_memory(const struct dwarf_file *file);

/* Declares `child` as each child of `parent` in turn. */
#define die_for_children(child, parent)                                                                       \
    for (Dwarf_Die child, *child##_more = dwarf_child(parent, &(child)) == 0 ? &(child) : NULL; child##_more; \
         child##_more = dwarf_siblingof(&(child), &(child)) == 0 ? &(child) : NULL)

static inline uint64_t die_key(const Dwarf_Die *die)
{
    return (uintptr_t)die->addr;
}

/* 0 if the attribute is NULL or no number. */
static inline uint64_t attribute_number(Dwarf_Attribute *attribute)
{
    Dwarf_Word value;
    return dwarf_formudata(attribute, &value) == 0 ? value : 0;
}

/* Follows a reference that the entry itself has. */
static inline bool die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    Dwarf_Die found;
    if (!dwarf_formref_die(dwarf_attr(die, name, &attribute), &found))
        return false;
    *target = found;
    return true;
}

/* The entry that all copies of a function, inlined or not, are instances of. */
static inline Dwarf_Die die_origin(Dwarf_Die die)
{
    for (int depth = 0; depth < DWARF_MAX_DEPTH && die_follow(&die, DW_AT_abstract_origin, &die);)
        depth++;
    return die;
}

static inline const char *die_linkage_name(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    return name ? name : dwarf_formstring(dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
}
