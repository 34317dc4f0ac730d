/* The functions of allocators that --heap hooks. */
#pragma once

#include "probe/catalog.h"

/* The caller frees the list, which ends with a spec that has no symbol. */
struct hook_spec *heap_list_hooks(bool is_sampled);
