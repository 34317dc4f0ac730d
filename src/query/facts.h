/* What an experiment's raw facts mean to a user. */
#pragma once

#include "experiment/experiment.h"

enum { EXIT_CODE_UNKNOWN = -1 };

/* As a shell gives it: 128 + N after signal N. */
int process_exit_code(const struct experiment_process *process);

/* These replace the contents of `out`, and return them, or NULL if there is nothing to tell. */

/* Texts that are each ended by a NUL, joined by spaces. */
const char *join_arguments(struct buffer *out, struct bytes arguments);
/* The program's arguments, or its name if they are not known. */
const char *program_command(struct buffer *out, const struct experiment_program *program);
/* A warning that `cut` of `all` of something is in stacks that lack their outer frames. */
const char *describe_cut_stacks(struct buffer *out, uint64_t cut, uint64_t all, const char *what);

const char *experiment_status_name(enum experiment_status status);
/* NULL if the experiment has no metrics. */
const struct metric *experiment_default_metric(const struct experiment *experiment);
