/* Names the frames that a recorder has not named, because it died or is still at work. */
#pragma once

#include "experiment/experiment.h"

/* Opens only the binaries that have such frames, and uses only those that are archived or still what was
 * recorded. For each of the others, the experiment gets a warning. */
void name_missing_frames(struct experiment *experiment);
