/* Finds out, by trying, what recording can do on this machine for this user. */
#pragma once

#include <stdbool.h>

#include "util/vec.h"

struct finding {
    const char *feature;
    bool works;
    char *detail;
    char *remedy; /* NULL if it works, or nothing can be done */
};

struct checkup {
    VEC(struct finding) findings;
    bool can_record;
};

void checkup_run(struct checkup *checkup);
void checkup_deinit(struct checkup *checkup);
