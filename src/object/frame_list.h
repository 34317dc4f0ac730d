/* The functions at an address, outermost first, while they are being worked out. */
#pragma once

#include "base/source_frame.h"
#include "util/vec.h"

struct frame_list {
    VEC(struct source_frame) frames;
};
