/* The collector of waits on locks, of who is to blame for them, and of deadlocks. */
#pragma once

#include "record/collector.h"

struct collector *lock_collector_create(const struct collector_context *context);
