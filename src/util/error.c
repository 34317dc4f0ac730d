#include "util/error.h"

#include <string.h>

struct error {
    char *message;
    char *advice;
    int code;
};

/* Formats the calling function's variable arguments. */
#define FORMAT_ARGUMENTS(format)                       \
    ({                                                 \
        va_list arguments;                             \
        va_start(arguments, format);                   \
        char *formatted = xvformat(format, arguments); \
        va_end(arguments);                             \
        formatted;                                     \
    })

struct error *error_create(const char *format, ...)
{
    struct error *err = xcalloc(1, sizeof *err);
    err->message = FORMAT_ARGUMENTS(format);
    return err;
}

struct error *error_from_errno(int code, const char *format, ...)
{
    char scratch[128];
    SCOPED_FREE char *context = FORMAT_ARGUMENTS(format);
    struct error *err = error_create("%s: %s", context, strerror_r(code, scratch, sizeof scratch));
    err->code = code;
    return err;
}

struct error *error_wrap(struct error *err, const char *format, ...)
{
    SCOPED_FREE char *context = FORMAT_ARGUMENTS(format);
    SCOPED_FREE char *cause = err->message;
    err->message = xformat("%s: %s", context, cause);
    return err;
}

struct error *error_advise(struct error *err, const char *format, ...)
{
    SCOPED_FREE char *replaced = err->advice;
    err->advice = FORMAT_ARGUMENTS(format);
    return err;
}

void error_destroy(struct error *err)
{
    if (!err)
        return;
    free(err->message);
    free(err->advice);
    free(err);
}

const char *error_message(const struct error *err)
{
    return err->message;
}

const char *error_advice(const struct error *err)
{
    return err->advice;
}

char *error_to_warning(const struct error *err)
{
    if (!err->advice)
        return xstrdup(err->message);
    char *text = xformat("%s. %s", err->message, err->advice);
    char *last = text + strlen(text) - 1;
    if (*last == '.')
        *last = '\0';
    return text;
}

int error_code(const struct error *err)
{
    return err->code;
}
