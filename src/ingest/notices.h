/* Warnings for the experiment file: each is stored once, and a flood of one kind is cut short. */
#pragma once

#include "experiment/writer.h"
#include "util/string_pool.h"

struct notices {
    struct writer *writer;
    struct string_pool said;
    struct id_map count_by_format;
};

void notices_deinit(struct notices *notices);
/* The text is a sentence without the final stop. Warnings that share a format are of one kind. */
PRINTF_LIKE(2) void notices_warn(struct notices *notices, const char *format, ...);
