#include "query/profile.h"

void profile_destroy(struct profile *profile)
{
    vec_deinit(&profile->sources);
    vec_deinit(&profile->warnings);
    vec_deinit(&profile->functions);
    call_tree_deinit(&profile->tree);
    vec_deinit(&profile->processes);
    vec_deinit(&profile->threads);
    vec_deinit(&profile->resources);
    vec_for(stats, &profile->calls)
        histogram_deinit(&stats->durations);
    heap_stats_deinit(&profile->heap);
    vec_deinit(&profile->calls);
    lock_stats_deinit(&profile->locks);
    vec_for(stats, &profile->io)
        io_stats_deinit(stats);
    vec_deinit(&profile->io);
    vec_deinit(&profile->other_metrics);
    string_pool_deinit(&profile->strings);
    free(profile);
}

uint64_t profile_marker_total(const struct profile *profile, const char *marker)
{
    vec_for(function, &profile->functions)
        if (function->object_kind == OBJECT_MARKER && strcmp(function->name, marker) == 0)
            return function->cost.total;
    return 0;
}

const char **profile_function_names(const struct profile *profile)
{
    const char **names = xcalloc(profile->functions.count + 1, sizeof *names);
    for (size_t i = 0; i < profile->functions.count; i++)
        names[i] = profile->functions.items[i].name;
    return names;
}

const char *profile_keep(struct profile *profile, const char *text)
{
    return string_pool_text(&profile->strings, string_pool_intern(&profile->strings, text_bytes(text)));
}

void profile_warn(struct profile *profile, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    vec_push(&profile->warnings, profile_keep(profile, text));
}
