/* The collector of --heap. */
#pragma once

#include "record/collector.h"

struct collector *heap_collector_create(const struct collector_context *context);
