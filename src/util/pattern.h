/* The patterns by which users name functions, objects, processes and threads. */
#pragma once

#include <stdbool.h>

/* Whether the text is the pattern itself, or matches it as a glob. A name in brackets, such as "[kernel]", is no glob.
 */
bool pattern_matches_text(const char *pattern, const char *text);

/* By path, by base name, or by base name without its extension and version: "libc" for "/lib/libc.so.6". */
bool pattern_matches_object(const char *pattern, const char *path);

/* The pattern is NAME or NAME@OBJECT. NAME may leave out parameters, template arguments and leading namespaces, and
 * "::NAME" has no more namespaces than it shows. With no OBJECT, wildcards match only if `is_in_program`. */
bool pattern_matches_function(const char *pattern, const char *name, const char *object_path, bool is_in_program);
