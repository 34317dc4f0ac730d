/* What an object shows to the rest of this folder. */
#pragma once

#include "object/frame_table.h"
#include "object/object.h"

struct object {
    /* These never change, so any thread may read them. */
    struct elf_file *file;
    char *path;
    char *root; /* "" for our own */
    /* Another root is out of reach once its process ends, so what it holds is opened with the object. Else NULL. */
    struct elf_file *root_debug_file;
    struct elf_file *root_shared_file;

    /* These belong to the thread that unwinds. */
    struct unwind_module module;
    struct frame_table eh_frame;
    struct frame_table debug_frame;
    struct elf_file *debug_frame_file;
};

/* An offset outside every segment stands for itself. */
struct link_address object_link_address(const struct object *object, struct object_offset offset);
