/* Decides what one function's patch looks like. */
#pragma once

#include "probe/plan_opening.h"

/* Fills in the site, and claims the padding that it needs, if the opening can be diverted by an entry of this form.
 * Otherwise it changes nothing. With `may_borrow`, hops may go in padding nearby. */
bool layout_try(struct planner *planner, struct site *site, const struct opening *opening, enum entry_form form,
                bool may_borrow);
