/* The part of record's summary that tells of the heap. */
#pragma once

#include "experiment/experiment.h"
#include "views/printer.h"

/* Prints nothing for an experiment without --heap. */
MUST_USE struct error *summary_print_heap(struct printer *printer, struct experiment *experiment);
