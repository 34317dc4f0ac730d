/* The options by which commands name their target, and the functions to probe. */
#pragma once

#include "cli/command.h"
#include "record/prober.h"

/* From every -p. */
MUST_USE struct error *pids_from_arguments(const struct arguments *arguments, pid_list *pids);

/* From --calls, --count, --values and --allow-traps. `kind` is what --calls asks for. */
MUST_USE struct error *probing_from_arguments(const struct arguments *arguments, enum probe_kind kind,
                                              struct probing *probing);
void probing_deinit(struct probing *probing);
