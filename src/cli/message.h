/* sonde's own words on stderr. Whatever they quote is made safe for a terminal. */
#pragma once

#include "util/error.h"

/* "sonde: MESSAGE", and the advice below it. Frees the error. */
void message_error(struct error *err);
/* "sonde: TEXT". */
PRINTF_LIKE(1) void message_say(const char *format, ...);
