/* Turns what the agent says of a descriptor into the name that it has in the file. docs/format.md lists the forms. */
#pragma once

#include "util/buffer.h"
#include "wire/io.h"

/* Each appends to `out`. */
void io_name_format(struct buffer *out, const struct io_name *name, struct bytes text);
/* Returns false if the address is none that it knows. */
bool io_name_format_address(struct buffer *out, unsigned socket_type, struct bytes address);
/* `out` holds the directory that a relative path starts from, if that is known, and is replaced. */
void io_name_join(struct buffer *out, struct bytes path);
