/* Turns places in an object into function names, source lines and chains of inlined calls. */
#pragma once

#include "base/source_frame.h"
#include "object/object.h"

struct symbolizer;

/* Cheap: tables and debug files are loaded by the first lookup. The object must outlive the symbolizer. */
struct symbolizer *symbolizer_create(struct object *object);
/* For the running kernel, whose "offsets" are its run-time addresses. */
struct symbolizer *symbolizer_create_for_kernel(void);
void symbolizer_destroy(struct symbolizer *symbolizer);
DEFINE_RELEASE(symbolizer)

/* Always gives a name. Code that no symbol covers is "OBJECT+0xSTART", by the link address of its FDE, or of the
 * place itself if it has none. The result is borrowed until the next call. */
struct source_frames symbolizer_lookup(struct symbolizer *symbolizer, struct object_offset offset);
/* Hands over the next thing that a user should hear of, such as a debug file that does not match, or gives NULL. */
struct error *symbolizer_take_warning(struct symbolizer *symbolizer);
/* Roughly the bytes that it holds, so that a caller can bound its memory by destroying idle ones. */
size_t symbolizer_memory(const struct symbolizer *symbolizer);
