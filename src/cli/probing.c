#include "cli/probing.h"

#include <limits.h>

static struct error *read_pids(const char *text, pid_list *pids)
{
    for (const char *at = text;; at++) {
        char *end;
        long pid = strtol(at, &end, 10);
        if (pid <= 0 || pid > INT_MAX || (*end && !strchr(", \n", *end)))
            return error_create("--pid wants process IDs, not '%s'", text);
        vec_push(pids, (pid_t)pid);
        at = end;
        if (!at[strspn(at, " \n")])
            return NULL;
    }
}

struct error *pids_from_arguments(const struct arguments *arguments, pid_list *pids)
{
    vec_for(option, &arguments->options)
        if (option->spec->letter == 'p')
            TRY(read_pids(option->value, pids));
    return NULL;
}

static struct error *read_type(char *word, uint8_t *type)
{
    static const char *const NAMES[] = {[VALUE_NONE] = "_",
                                        [VALUE_INT] = "int",
                                        [VALUE_LONG] = "long",
                                        [VALUE_POINTER] = "ptr",
                                        [VALUE_STRING] = "str"};
    word += strspn(word, " ");
    size_t length = strcspn(word, " ");
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        if (length == strlen(NAMES[i]) && strncmp(word, NAMES[i], length) == 0 &&
            !word[length + strspn(word + length, " ")]) {
            *type = (uint8_t)i;
            return NULL;
        }
    }
    return error_create("'%s' is no type: choose from int, long, ptr, str, and _ to skip one", word);
}

/* Cuts "PATTERN(TYPE,...)=TYPE" down to the pattern. */
static struct error *read_values(char *text, struct value_types *values)
{
    char *open = strrchr(text, '(');
    char *close = open ? strchr(open, ')') : NULL;
    if (!close || open == text || (close[1] && close[1] != '='))
        return error_create("write it as PATTERN(TYPE,...) or PATTERN(TYPE,...)=TYPE");
    if (close[1])
        TRY(read_type(close + 2, &values->result));
    *open = *close = '\0';
    char *rest = open[1] ? open + 1 : NULL;
    for (size_t i = 0; rest; i++) {
        if (i == MAX_VALUE_ARGUMENTS)
            return error_create("only the first %d integer or pointer arguments can be captured", MAX_VALUE_ARGUMENTS);
        TRY(read_type(strsep(&rest, ","), &values->arguments[i]));
    }
    return NULL;
}

struct error *probing_from_arguments(const struct arguments *arguments, enum probe_kind kind, struct probing *probing)
{
    probing->allows_traps = arguments_get(arguments, "allow-traps");
    vec_for(option, &arguments->options) {
        const char *name = option->spec->name;
        bool has_values = strcmp(name, "values") == 0;
        if (!has_values && strcmp(name, "calls") != 0 && strcmp(name, "count") != 0)
            continue;
        if (!*option->value)
            return error_create("--%s wants a pattern", name);
        char *pattern = xstrdup(option->value);
        vec_push(&probing->requests, (struct probe_request){pattern, strcmp(name, "count") == 0 ? PROBE_COUNT : kind});
        struct error *err = has_values ? read_values(pattern, &vec_last(&probing->requests)->values) : NULL;
        if (err)
            return error_wrap(err, "--values '%s'", option->value);
    }
    return NULL;
}

void probing_deinit(struct probing *probing)
{
    vec_for(request, &probing->requests)
        free((char *)request->pattern);
    vec_deinit(&probing->requests);
}
