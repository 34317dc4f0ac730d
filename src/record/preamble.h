/* What an experiment says of itself before any event: its metrics, the machine, and how it was recorded. */
#pragma once

#include "experiment/writer.h"
#include "record/record.h"

void preamble_write(struct writer *writer, const struct record_options *options, const char *engine);
