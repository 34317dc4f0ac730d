#include "util/function_name.h"

#include <ctype.h>

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

/* The length of `prefix` if the text starts with it, else 0. */
static size_t prefix_length(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? length : 0;
}

/* The length of the word at `text`. An operator's symbol is part of it, so that it is not taken for a bracket. */
static size_t word_length(const char *text)
{
    static const char *const SYMBOLS[] = {"()", "[]", "<=>", "<<", ">>", "->", "<", ">", " "};
    size_t length = 0;
    while (is_word_character(text[length]))
        length++;
    if (length != prefix_length(text, "operator") || length == 0)
        return length;
    size_t symbol = 0;
    for (size_t i = 0; i < COUNT_OF(SYMBOLS) && !symbol; i++)
        symbol = prefix_length(text + length, SYMBOLS[i]);
    length += symbol;
    length += strspn(text + length, "+-*/%^&|~!=,");
    return length + (text[length] == ' ' && text[length + 1] == '<');
}

/* The length of the word, bracketed group or single character at `text`. */
static size_t token_length(const char *text)
{
    size_t length = 0;
    size_t depth = 0;
    do {
        size_t step = word_length(text + length);
        step += step ? 0 : prefix_length(text + length, "->");
        if (!step && strchr("(<[{", text[length]))
            depth++;
        else if (!step && depth && strchr(")>]}", text[length]))
            depth--;
        length += MAX(step, 1);
    } while (depth && text[length]);
    return length;
}

static size_t qualifiers_length(const char *text)
{
    static const char *const QUALIFIERS[] = {" const", " volatile", " &&", " &"};
    size_t length = 0;
    for (size_t i = 0; i < COUNT_OF(QUALIFIERS); i++)
        length += prefix_length(text + length, QUALIFIERS[i]);
    return length;
}

/* Only a template function's name starts with its return type. */
static const char *skip_return_type(const char *name)
{
    const char *start = name;
    for (const char *at = name; *at; at += token_length(at)) {
        if (*at == ' ')
            start = at + 1;
        else if (*at == '(' && at > start && at[-1] != ':' && !prefix_length(start, "decltype"))
            return at[-1] == '>' ? start : name;
    }
    return name;
}

static bool is_clone_suffix(const char *text)
{
    static const char *const SUFFIXES[] = {" [clone ",    ".cold",      ".part.", ".isra.",
                                           ".constprop.", ".lto_priv.", ".llvm."};
    for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++)
        if (prefix_length(text, SUFFIXES[i]))
            return true;
    return false;
}

const char *function_name_in_form(struct buffer *out, const char *name, enum name_form form)
{
    out->size = 0;
    if (form == NAME_FULL) {
        buffer_append_text(out, name);
        return buffer_text(out);
    }
    /* A bracket that follows no name opens a scope: "(anonymous namespace)::f", "<T as Trait>::f", "main.(*T).F". */
    bool follows_name = false;
    for (const char *at = skip_return_type(name); *at;) {
        size_t length = token_length(at);
        if (form == NAME_BARE && follows_name && is_clone_suffix(at))
            break;
        if (follows_name && *at == '(')
            length += qualifiers_length(at + length);
        else if (follows_name && *at == '<' && form >= NAME_EMPTY_TEMPLATES)
            buffer_append_text(out, form == NAME_BARE ? "" : "<>");
        else if (!prefix_length(at, "[abi:"))
            buffer_append(out, at, length);
        follows_name = !strchr(" :.", *at);
        at += length;
    }
    return buffer_text(out);
}

const char *function_name_skip_scope(const char *name)
{
    for (const char *at = name; *at; at += token_length(at))
        if (at[0] == ':' && at[1] == ':')
            return at + 2;
    return NULL;
}
