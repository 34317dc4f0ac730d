/* I/O calls by file. */
#pragma once

#include "views/printer.h"
#include "views/view.h"

struct error *build_io(const struct view_request *request, struct document *document);
/* The part of record's summary. It prints nothing unless I/O was traced. */
MUST_USE struct error *summary_print_io(struct printer *printer, struct experiment *experiment);
