/* Chooses the engine of a recording. */
#pragma once

#include "record/engine.h"

/* The error lists the names that there are. */
MUST_USE struct error *engines_check_name(const char *name);
/* Creates the engine called `*name`, or for "auto" the first that works, whose name then replaces it. A fallback leaves
 * a warning. */
MUST_USE struct error *engines_create(struct recording *recording, const struct engine_request *request,
                                      const char **name, struct engine **engine);
