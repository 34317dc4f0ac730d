/* Writes what is known only at the end of a recording. */
#pragma once

#include "record/launch.h"
#include "record/recording.h"

/* Closes the accounts of the tasks that are left, and warns of what was in doubt. */
void outcome_write(struct recording *recording, uint64_t wall_time, uint64_t now);
/* Then, for a command that has ended. If `saw_all` of its life, the kernel's accounts of it correct ours. */
void outcome_write_command(struct recording *recording, const struct launcher *launcher, uint32_t process, uint64_t end,
                           bool saw_all);
/* Names the processes that are still running. */
void outcome_name_survivors(struct recording *recording, const char *hint);
