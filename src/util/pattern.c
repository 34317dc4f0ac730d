#include "util/pattern.h"

#include <ctype.h>
#include <fnmatch.h>

#include "util/function_name.h"

static bool has_wildcards(const char *pattern)
{
    bool is_marker = pattern[0] == '[' && strcspn(pattern, "]") + 1 == strlen(pattern);
    return !is_marker && strpbrk(pattern, "*?[");
}

static bool matches(const char *pattern, const char *text, bool as_glob)
{
    return strcmp(pattern, text) == 0 || (as_glob && fnmatch(pattern, text, 0) == 0);
}

bool pattern_matches_text(const char *pattern, const char *text)
{
    return matches(pattern, text, has_wildcards(pattern));
}

bool pattern_matches_object(const char *pattern, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *base = slash ? slash + 1 : path;
    if (pattern_matches_text(pattern, path) || pattern_matches_text(pattern, base))
        return true;
    size_t length = strlen(pattern);
    if (length == 0 || strncmp(pattern, base, length) != 0)
        return false;
    return base[length] == '.' || (base[length] == '-' && isdigit((unsigned char)base[length + 1]));
}

static bool matches_name(const char *pattern, const char *name, bool as_glob)
{
    static const enum name_form FORMS[] = {NAME_BARE, NAME_WITHOUT_PARAMETERS, NAME_FULL};
    bool is_anchored = pattern[0] == ':' && pattern[1] == ':';
    pattern += is_anchored ? 2 : 0;
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        /* A wildcard must not find its match among the types of the parameters. */
        bool globs = as_glob && (FORMS[i] != NAME_FULL || strchr(pattern, '(')) &&
                     (FORMS[i] != NAME_WITHOUT_PARAMETERS || strchr(pattern, '<'));
        const char *form = function_name_in_form(&scratch, name, FORMS[i]);
        for (; form; form = is_anchored ? NULL : function_name_skip_scope(form))
            if (matches(pattern, form, globs))
                return true;
    }
    return false;
}

bool pattern_matches_function(const char *pattern, const char *name, const char *object_path, bool is_in_program)
{
    const char *at = strrchr(pattern, '@');
    if (at && pattern_matches_object(at + 1, object_path)) {
        SCOPED_FREE char *name_pattern = xmemdup(pattern, (size_t)(at - pattern));
        if (matches_name(name_pattern, name, has_wildcards(name_pattern)))
            return true;
    }
    /* An @ may also be part of the name, as in "puts@plt". */
    return matches_name(pattern, name, is_in_program && has_wildcards(pattern));
}
