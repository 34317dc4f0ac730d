/* The collector of --io: pairs the start and the end of each call, and stores it as an event under its file's name. */
#pragma once

#include "record/collector.h"

struct collector *io_collector_create(const struct collector_context *context);
