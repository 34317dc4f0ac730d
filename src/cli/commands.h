/* The subcommands. Each is defined in the file of its name, and listed in main.c. */
#pragma once

#include "cli/command.h"

extern const struct command RECORD_COMMAND;
extern const struct command WATCH_COMMAND;
extern const struct command REPORT_COMMAND;
extern const struct command REPLAY_COMMAND;
extern const struct command INFO_COMMAND;
extern const struct command EXPORT_COMMAND;
extern const struct command NOTE_COMMAND;
extern const struct command LABEL_COMMAND;
extern const struct command ARCHIVE_COMMAND;
extern const struct command DOCTOR_COMMAND;
