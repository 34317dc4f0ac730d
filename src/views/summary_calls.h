/* The part of a recording's closing summary that is about probed functions. */
#pragma once

#include "experiment/experiment.h"
#include "views/printer.h"

/* Prints nothing if there were no probes. Its time does not follow the number of calls. */
MUST_USE struct error *summary_print_calls(struct printer *printer, struct experiment *experiment);
