/* Values as people read them. */
#pragma once

#include <stdint.h>

/* Returned by value, so that format_amount(...).text can be an argument. */
struct formatted {
    char text[32];
};

/* "1.25 s" for the unit "ns", "3.40 MiB" for "bytes", and "1,234,567" for any other. */
struct formatted format_amount(uint64_t value, const char *unit);
/* "12.5%". Only nothing is "0.0%", and only everything is "100.0%". */
struct formatted format_share(uint64_t part, uint64_t whole);
