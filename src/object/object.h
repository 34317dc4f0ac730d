/* An ELF object that some process has mapped: its identity, its layout and its unwind tables.
 *
 * Opening is cheap, and pins the contents: the object outlives the deletion or replacement of its file, and holds no
 * descriptor. One thread may use these functions while another has a symbolizer on the same object.
 * Opening installs a SIGBUS handler, and unblocks that signal, so that a file which shrinks cannot kill the process. */
#pragma once

#include "unwind/module.h"
#include "util/error.h"

struct object;

/* Takes the contents from `fd`, which stays the caller's. `path` is the file's name as its process saw it, and `root`
 * that process's root folder as we see it, or NULL for our own. Both serve to find debug files. */
MUST_USE struct error *object_open_fd(int fd, const char *path, const char *root, struct object **object);
MUST_USE struct error *object_open(const char *path, struct object **object);
/* Copies an image that is in memory. */
MUST_USE struct error *object_open_image(struct bytes image, const char *path, struct object **object);
/* This process's vDSO, which is that of every 64-bit process on the machine. */
MUST_USE struct error *object_open_vdso(struct object **object);
void object_destroy(struct object *object);
DEFINE_RELEASE(object)

/* Empty if it has none. */
struct bytes object_build_id(const struct object *object);
/* The whole file. */
struct bytes object_image(const struct object *object);
/* False once a large file has been overwritten in place. Its image is then still safe to read, but of no use. */
bool object_is_intact(const struct object *object);
/* Whether it is code of the host's architecture, which the unwinder understands. */
bool object_is_native(const struct object *object);
/* Link address minus file offset, for the executable segment that a mapping of `size` bytes at `offset` shows. */
bool object_mapping_delta(const struct object *object, struct object_offset offset, uint64_t size, uint64_t *delta);
/* Built on first use, and owned by the object. */
struct unwind_module *object_unwind_module(struct object *object);
