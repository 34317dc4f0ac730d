/* Reads DWARF entries, their attributes and their references. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>

/* Real entries nest far less than this. It bounds recursion, and chains of references, on damaged ones. */
enum { DWARF_MAX_DEPTH = 256 };

/* Declares `child` as each child of `parent` in turn. */
#define die_for_children(child, parent)                                                                       \
    for (Dwarf_Die child, *child##_more = dwarf_child(parent, &(child)) == 0 ? &(child) : NULL; child##_more; \
         child##_more = dwarf_siblingof(&(child), &(child)) == 0 ? &(child) : NULL)

/* Damaged entries can overlap, and a walk through their tree would then take exponential time. It goes on only while
 * this finds each entry to lie beyond those before. */
static inline bool die_advances(const Dwarf_Die *die, uintptr_t *furthest)
{
    if ((uintptr_t)die->addr <= *furthest)
        return false;
    *furthest = (uintptr_t)die->addr;
    return true;
}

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

/* Follows a reference, which may be NULL. libdw's own functions look for the target of DW_FORM_ref_sup4 in the wrong
 * file, so these stand in for all that follow references. */
bool attribute_follow(Dwarf_Attribute *attribute, Dwarf_Die *target);
/* Follows a reference that the entry itself has. */
bool die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *target);
/* An attribute of the entry, or else of its origin or its declaration. Gives `attribute`, or NULL. */
Dwarf_Attribute *die_inherit(Dwarf_Die *die, unsigned name, Dwarf_Attribute *attribute);
bool die_inherits(Dwarf_Die *die, unsigned name);
/* The entry that all copies of a function, inlined or not, are instances of. */
Dwarf_Die die_origin(Dwarf_Die die);
/* These may give NULL. */
const char *die_name(Dwarf_Die *die);
const char *die_linkage_name(Dwarf_Die *die);
