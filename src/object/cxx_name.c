#include "object/cxx_name.h"

#include <ctype.h>

#include "object/demangle.h"

/* How many entries one name may draw on. It bounds recursion, also where damaged entries refer to each other. */
enum { MOST_STEPS = 1000 };

struct speller {
    struct die_tree *tree;
    struct buffer *text;
    int steps;
};

/* Where gcc's words differ from the demangler's. A longer phrase comes before one that it starts with. */
static const struct {
    const char *gcc;
    const char *demangler;
} phrases[] = {
    {"long long unsigned int", "unsigned long long"},
    {"long long int", "long long"},
    {"long unsigned int", "unsigned long"},
    {"long int", "long"},
    {"short unsigned int", "unsigned short"},
    {"short int", "short"},
    {"__int128 unsigned", "unsigned __int128"},
    {"basic_ostream<char, std::char_traits<char> >", "ostream"},
    {"basic_istream<char, std::char_traits<char> >", "istream"},
};

static void spell_words(struct speller *speller, const char *words)
{
    for (const char *at = words; *at;) {
        size_t i = at == words || !(isalnum((unsigned char)at[-1]) || at[-1] == '_') ? 0 : COUNT_OF(phrases);
        while (i < COUNT_OF(phrases) && strncmp(at, phrases[i].gcc, strlen(phrases[i].gcc)) != 0)
            i++;
        if (i < COUNT_OF(phrases)) {
            buffer_append_text(speller->text, phrases[i].demangler);
            at += strlen(phrases[i].gcc);
        } else {
            buffer_append_byte(speller->text, (uint8_t)*at++);
        }
    }
}

static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return attribute_follow(die_inherit(die, DW_AT_type, &attribute), type);
}

/* Looks through typedefs and qualifiers. */
static bool peel(Dwarf_Die *type)
{
    for (int depth = 0; depth < DWARF_MAX_DEPTH; depth++) {
        int tag = dwarf_tag(type);
        if (tag != DW_TAG_typedef && tag != DW_TAG_const_type && tag != DW_TAG_volatile_type &&
            tag != DW_TAG_restrict_type)
            return true;
        if (!type_of(type, type))
            break;
    }
    return false;
}

/* A closure is a class without a name that can be called. */
static bool find_call_operator(Dwarf_Die *type, Dwarf_Die *call)
{
    int tag = dwarf_tag(type);
    if ((tag != DW_TAG_structure_type && tag != DW_TAG_class_type) || dwarf_hasattr(type, DW_AT_name))
        return false;
    die_for_children(member, type) {
        const char *name = die_name(&member);
        if (name && strncmp(name, "operator()", strlen("operator()")) == 0) {
            *call = member;
            return true;
        }
    }
    return false;
}

static uint64_t source_position(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    uint64_t line = attribute_number(dwarf_attr(die, DW_AT_decl_line, &attribute));
    return line << 32 | attribute_number(dwarf_attr(die, DW_AT_decl_column, &attribute));
}

// NOLINTBEGIN(misc-no-recursion): names nest, and MOST_STEPS bounds them

static void spell_qualified(struct speller *speller, Dwarf_Die die);
static void spell_type_of(struct speller *speller, Dwarf_Die *owner, bool is_parameter);

/* Returns whether `this` points to a constant. */
static bool spell_parameter_list(struct speller *speller, Dwarf_Die *owner, size_t start)
{
    bool is_const = false;
    die_for_children(child, owner) {
        int tag = dwarf_tag(&child);
        Dwarf_Die type;
        if (tag == DW_TAG_GNU_formal_parameter_pack && speller->steps++ < MOST_STEPS) {
            spell_parameter_list(speller, &child, start);
        } else if (tag == DW_TAG_formal_parameter && die_inherits(&child, DW_AT_artificial)) {
            is_const |=
                type_of(&child, &type) && peel(&type) && type_of(&type, &type) && dwarf_tag(&type) == DW_TAG_const_type;
        } else if (tag == DW_TAG_formal_parameter || tag == DW_TAG_unspecified_parameters) {
            buffer_append_text(speller->text, speller->text->size > start ? ", " : "");
            if (tag == DW_TAG_formal_parameter)
                spell_type_of(speller, &child, true);
            else
                buffer_append_text(speller->text, "...");
        }
    }
    return is_const;
}

static bool spell_parameters(struct speller *speller, Dwarf_Die function)
{
    die_follow(&function, DW_AT_specification, &function);
    buffer_append_byte(speller->text, '(');
    bool is_const = spell_parameter_list(speller, &function, speller->text->size);
    buffer_append_byte(speller->text, ')');
    return is_const;
}

static void spell_indirection(struct speller *speller, Dwarf_Die *type, const char *sign)
{
    Dwarf_Die target;
    if (type_of(type, &target) && peel(&target) && dwarf_tag(&target) == DW_TAG_subroutine_type) {
        spell_type_of(speller, &target, false);
        buffer_format(speller->text, " (%s)", sign);
        spell_parameters(speller, target);
    } else {
        spell_type_of(speller, type, false);
        buffer_append_text(speller->text, sign);
    }
}

/* A parameter's own qualifiers are no part of a signature. */
static void spell_type_of(struct speller *speller, Dwarf_Die *owner, bool is_parameter)
{
    Dwarf_Die type;
    Dwarf_Die named;
    if (speller->steps++ >= MOST_STEPS || !type_of(owner, &type)) {
        buffer_append_text(speller->text, "void");
        return;
    }
    int tag = dwarf_tag(&type);
    switch (tag) {
    case DW_TAG_pointer_type:
    case DW_TAG_ptr_to_member_type:
        spell_indirection(speller, &type, "*");
        break;
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        spell_indirection(speller, &type, tag == DW_TAG_reference_type ? "&" : "&&");
        break;
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
        spell_type_of(speller, &type, is_parameter);
        if (!is_parameter && tag != DW_TAG_restrict_type)
            buffer_append_text(speller->text, tag == DW_TAG_const_type ? " const" : " volatile");
        break;
    case DW_TAG_array_type:
        spell_indirection(speller, &type, " []");
        break;
    case DW_TAG_typedef:
        /* It stands for its type, unless it is what gives that type a name. */
        if (type_of(&type, &named) && dwarf_hasattr(&named, DW_AT_decl_line) && !die_name(&named))
            spell_qualified(speller, type);
        else
            spell_type_of(speller, &type, is_parameter);
        break;
    default:
        die_follow(&type, DW_AT_signature, &type);
        spell_qualified(speller, type);
    }
}

static unsigned count_closures_before(struct speller *speller, Dwarf_Die *scope, uint64_t position)
{
    unsigned count = 0;
    die_for_children(child, scope) {
        Dwarf_Die call;
        if (dwarf_tag(&child) == DW_TAG_lexical_block && speller->steps++ < MOST_STEPS)
            count += count_closures_before(speller, &child, position);
        else
            count += find_call_operator(&child, &call) && source_position(&child) < position;
    }
    return count;
}

static void spell_unnamed(struct speller *speller, Dwarf_Die *die, Dwarf_Die *scope)
{
    Dwarf_Die call;
    if (!find_call_operator(die, &call)) {
        buffer_append_text(speller->text,
                           dwarf_tag(die) == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed type}");
        return;
    }
    buffer_append_text(speller->text, "{lambda");
    spell_parameters(speller, call);
    buffer_format(speller->text, "#%u}", 1 + count_closures_before(speller, scope, source_position(die)));
}

static void spell_qualified(struct speller *speller, Dwarf_Die die)
{
    die = die_origin(die);
    bool is_function = dwarf_tag(&die) == DW_TAG_subprogram;
    const char *linkage_name = is_function ? die_linkage_name(&die) : NULL;
    if (linkage_name) {
        demangle(symbol_stem(linkage_name), speller->text);
        return;
    }
    Dwarf_Die scope = die;
    bool has_scope;
    do
        has_scope = speller->steps++ < MOST_STEPS && die_tree_parent(speller->tree, scope, &scope);
    while (has_scope && dwarf_tag(&scope) == DW_TAG_lexical_block);

    /* An external function that needs no linkage name is main, or has C linkage. */
    bool is_plain = is_function && die_inherits(&die, DW_AT_external) &&
                    (!has_scope || (dwarf_tag(&scope) == DW_TAG_namespace && die_name(&scope)));
    if (has_scope && !is_plain) {
        spell_qualified(speller, scope);
        buffer_append_text(speller->text, "::");
    }
    const char *name = die_name(&die);
    if (name)
        spell_words(speller, name);
    else
        spell_unnamed(speller, &die, &scope);
    if (is_function && !is_plain && spell_parameters(speller, die))
        buffer_append_text(speller->text, " const");
}

// NOLINTEND(misc-no-recursion)

void cxx_name_append(struct die_tree *tree, Dwarf_Die function, struct buffer *name)
{
    spell_qualified(&(struct speller){tree, name}, function);
}
