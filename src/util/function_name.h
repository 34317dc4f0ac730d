/* Shorter forms of a demangled function name. A name that is not C++ or Rust comes through as it is. */
#pragma once

#include "util/buffer.h"

/* Each form leaves out more than the one before. The examples are of "void a::b<int>::f<char>(int) const". */
enum name_form {
    NAME_FULL,
    NAME_WITHOUT_PARAMETERS, /* a::b<int>::f<char> */
    NAME_EMPTY_TEMPLATES,    /* a::b<>::f<> */
    NAME_BARE,               /* a::b::f, and without a compiler's suffix such as ".cold" */
    NAME_FORM_COUNT
};

/* Replaces the contents of `out`, and returns them. */
const char *function_name_in_form(struct buffer *out, const char *name, enum name_form form);
/* What follows the name's first namespace or class, or NULL if it has none. */
const char *function_name_skip_scope(const char *name);
