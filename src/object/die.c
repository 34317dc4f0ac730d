#include "object/die.h"

bool attribute_follow(Dwarf_Attribute *attribute, Dwarf_Die *target)
{
    if (!attribute)
        return false;
    Dwarf_Attribute reference = *attribute;
    if (reference.form == DW_FORM_ref_sup4)
        reference.form = DW_FORM_GNU_ref_alt;
    Dwarf_Die found;
    if (!dwarf_formref_die(&reference, &found))
        return false;
    *target = found;
    return true;
}

bool die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return attribute_follow(dwarf_attr(die, name, &attribute), target);
}

Dwarf_Attribute *die_inherit(Dwarf_Die *die, unsigned name, Dwarf_Attribute *attribute)
{
    Dwarf_Die at = *die;
    for (int depth = 0; depth < DWARF_MAX_DEPTH; depth++) {
        if (dwarf_attr(&at, name, attribute))
            return attribute;
        if (!die_follow(&at, DW_AT_abstract_origin, &at) && !die_follow(&at, DW_AT_specification, &at))
            break;
    }
    return NULL;
}

bool die_inherits(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return die_inherit(die, name, &attribute);
}

Dwarf_Die die_origin(Dwarf_Die die)
{
    for (int depth = 0; depth < DWARF_MAX_DEPTH && die_follow(&die, DW_AT_abstract_origin, &die);)
        depth++;
    return die;
}

static const char *inherit_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(die_inherit(die, name, &attribute));
}

const char *die_name(Dwarf_Die *die)
{
    return inherit_text(die, DW_AT_name);
}

const char *die_linkage_name(Dwarf_Die *die)
{
    const char *name = inherit_text(die, DW_AT_linkage_name);
    return name ? name : inherit_text(die, DW_AT_MIPS_linkage_name);
}
