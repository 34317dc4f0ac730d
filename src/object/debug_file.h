/* Finds the separate files that hold an object's debug information on this machine, and checks that they are its own.
 */
#pragma once

#include "object/elf_file.h"
#include "object/warnings.h"

struct debug_search {
    const struct elf_file *file; /* the one whose links are followed */
    const char *path;            /* its name under `root` */
    const char *root;            /* "" for our own */
    const char *wanted_section;  /* a candidate without it is passed over unread */
    struct warnings *warnings;   /* hears of the files that were refused, if none was accepted */
};

/* By build ID, then by .gnu_debuglink. NULL if there is none. */
struct elf_file *debug_file_find(const struct debug_search *search);
/* The file that dwz has moved shared entries to, by .gnu_debugaltlink or .debug_sup. NULL if there is none. */
struct elf_file *debug_file_find_shared(const struct debug_search *search);
/* The ID that such a link asks for. Empty if the file needs no other. */
struct bytes debug_file_shared_id(const struct elf_file *file);
/* The package of split DWARF, by its name alone: each unit in it has an ID to check. NULL if there is none. */
struct elf_file *debug_file_find_package(const struct debug_search *search);

/* The folder that a file really is in, with a final slash. Under another root, links cannot be followed from here. */
char *real_folder_of(const char *path, const char *root);
