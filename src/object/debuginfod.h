/* Fetches debug files from the servers in DEBUGINFOD_URLS. Without that variable it does nothing at all.
 *
 * SONDE_DEBUGINFOD_TIMEOUT is the seconds that one file may take. A process waits three times as long in all. */
#pragma once

#include "object/elf_file.h"

/* Leaves `file` NULL if no server has it. `name` is for messages. */
MUST_USE struct error *debuginfod_fetch(struct bytes build_id, const char *name, struct elf_file **file);
