/* Turns the names that linkers use into those that programmers wrote. */
#pragma once

#include "util/buffer.h"

/* A symbol's name without its version ("@GLIBC_2.2.5") and without the suffixes that compilers give to copies and
 * parts of a function (".cold", ".isra.0"). */
struct bytes symbol_stem(const char *name);
/* Whether it is in the form of a C++ or Rust name. */
bool is_mangled(struct bytes stem);
/* Appends a C++ name with its parameters and without its return type, a Rust name without hashes, and any other name
 * as it is. So is one that is too long to be of use. */
void demangle(struct bytes stem, struct buffer *name);
