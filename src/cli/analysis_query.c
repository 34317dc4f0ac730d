#include <ctype.h>

#include "base/clock.h"
#include "cli/analysis.h"

const struct option_spec QUERY_OPTIONS[] = {
    {"metric", 0, "METRIC", "What to add up. sonde info lists a file's metrics."},
    {"process", 0, "LIST", "Only these processes: PIDs, or program names with wildcards."},
    {"thread", 0, "LIST", "Only these threads: TIDs, or names with wildcards."},
    {"cpu", 0, "LIST", "Only these CPUs, such as 0,4-7."},
    {"rank", 0, "LIST", "Only these ranks of an MPI job."},
    {"time", 0, "FROM:TO", "Only this part of the run, such as 1.5:2, 200ms:, :1m or mark1:mark2."},
    {"label", 0, "LIST", "Only the parts that sonde label has given these names."},
    {"focus", 0, "FUNCTION", "Only stacks that pass through the function: a name with wildcards, and perhaps @OBJECT."},
    {"hide", 0, "LIST", "Drop the frames of these objects, and charge their callers."},
    {0},
};

/* A `kind` of TERM_KIND_COUNT stands for labels. */
static struct error *add_names(struct filters *filters, enum term_kind kind, const struct given_option *option)
{
    /* The names of functions have commas of their own. */
    const char *separators = kind == TERM_FOCUS ? "" : ",";
    const char *item = option->value;
    do {
        size_t length = strcspn(item, separators);
        if (!length)
            return error_create("--%s has an empty name in '%s'", option->spec->name, option->value);
        if (kind == TERM_KIND_COUNT)
            vec_push(&filters->labels, xmemdup(item, length));
        else
            vec_push(&filters->terms, (struct filter_term){kind, xmemdup(item, length)});
        item += length;
    } while (*item++);
    return NULL;
}

static bool parse_cpu(const char **text, uint32_t *cpu)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    unsigned long long number = strtoull(*text, &end, 10);
    *text = end;
    *cpu = (uint32_t)number;
    return number < UINT32_MAX;
}

static bool parse_cpu_range(const char **text, struct cpu_range *range)
{
    if (!parse_cpu(text, &range->first))
        return false;
    range->last = range->first;
    if (**text != '-')
        return true;
    ++*text;
    return parse_cpu(text, &range->last) && range->first <= range->last;
}

static struct error *add_cpus(struct filters *filters, const char *list)
{
    const char *text = list;
    do {
        struct cpu_range range;
        if (!parse_cpu_range(&text, &range) || (*text && *text != ','))
            return error_create("--cpu takes numbers and ranges, such as 0,4-7, not '%s'", list);
        vec_push(&filters->cpus, range);
    } while (*text++);
    return NULL;
}

static bool parse_bound(const char *text, uint64_t if_empty, struct time_bound *bound)
{
    free(bound->mark);
    *bound = (struct time_bound){isalpha((unsigned char)*text) ? xstrdup(text) : NULL, if_empty};
    return !*text || bound->mark || parse_time(text, &bound->time);
}

static struct error *set_time(struct filters *filters, const char *text)
{
    size_t colon = strcspn(text, ":");
    SCOPED_FREE char *from = xmemdup(text, colon);
    if (!text[colon] || !parse_bound(from, 0, &filters->from) ||
        !parse_bound(text + colon + 1, TIME_NEVER, &filters->to))
        return error_create("--time takes FROM:TO, such as 1.5:2, 200ms:, :1m or mark1:mark2, not '%s'", text);
    if (filters->from.time >= filters->to.time)
        return error_create("--time %s does not end after it starts", text);
    filters->has_time = true;
    return NULL;
}

static struct error *add_option(struct filters *filters, const struct given_option *option)
{
    static const char *const NAMING_OPTIONS[] = {[TERM_PROCESS] = "process",
                                                 [TERM_THREAD] = "thread",
                                                 [TERM_FOCUS] = "focus",
                                                 [TERM_HIDE] = "hide",
                                                 [TERM_KIND_COUNT] = "label"};
    const char *name = option->spec->name;
    for (enum term_kind kind = 0; kind < COUNT_OF(NAMING_OPTIONS); kind++)
        if (strcmp(name, NAMING_OPTIONS[kind]) == 0)
            return add_names(filters, kind, option);
    if (strcmp(name, "cpu") == 0)
        return add_cpus(filters, option->value);
    if (strcmp(name, "time") == 0)
        return set_time(filters, option->value);
    filters->has_ranks |= strcmp(name, "rank") == 0;
    return NULL;
}

struct error *query_from_arguments(const struct arguments *arguments, struct query *query)
{
    query->metric = arguments_get(arguments, "metric");
    vec_for(option, &arguments->options)
        TRY(add_option(&query->filters, option));
    return NULL;
}

void query_deinit(struct query *query)
{
    filters_deinit(&query->filters);
}
