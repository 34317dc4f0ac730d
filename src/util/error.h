/* Errors. A fallible function returns NULL on success, or an error that its caller owns.
 *
 * The message names the cause; callers put their context in front of it. The advice, if any, names the way out. */
#pragma once

#include "util/memory.h"

struct error;

#define MAKES_ERROR __attribute__((returns_nonnull, warn_unused_result))

MAKES_ERROR PRINTF_LIKE(1) struct error *error_create(const char *format, ...);
/* "MESSAGE: what strerror says of `code`". */
MAKES_ERROR PRINTF_LIKE(2) struct error *error_from_errno(int code, const char *format, ...);
/* Puts "CONTEXT: " in front of the message, and returns `err`. */
MAKES_ERROR PRINTF_LIKE(2) struct error *error_wrap(struct error *err, const char *format, ...);
/* Sets the advice, one or more whole sentences, and returns `err`. */
MAKES_ERROR PRINTF_LIKE(2) struct error *error_advise(struct error *err, const char *format, ...);
void error_destroy(struct error *err);
DEFINE_RELEASE(error)

const char *error_message(const struct error *err);
/* NULL if there is none. */
const char *error_advice(const struct error *err);
/* The message and the advice as one text without the final stop, as warnings are. The caller frees it.
 */
ALLOCATES char *error_to_warning(const struct error *err);
/* The errno value behind the error, or 0. */
int error_code(const struct error *err);

/* Returns from the calling function if `call` fails. */
#define TRY(call)                       \
    do {                                \
        struct error *try_err = (call); \
        if (try_err)                    \
            return try_err;             \
    } while (0)
