/* Bounds how much of the mapped files is resident. A page that was read once would count as our memory for good, and
 * the kernel maps up to 2 MB around each. Any thread may use these functions. */
#pragma once

#include "base/cursor.h"

/* Maps a file read-only. Empty, with errno set, if that fails. */
struct bytes mapped_pages_map(int fd, size_t size);
void mapped_pages_unmap(struct bytes mapping);
/* Once the mappings hold too many pages, gives them all back to the page cache. No reader notices. It is cheap enough
 * for each step of whatever reads far through a file. */
void mapped_pages_trim(void);
/* Gives back the pages of a part that will not be read again. Does nothing if it lies in no mapping. */
void mapped_pages_release(struct bytes part);
