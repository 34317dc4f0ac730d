#include "query/reducer.h"

#include "query/heap_replay.h"

static const struct reducer {
    enum event_kind first_kind;
    enum event_kind last_kind;
    struct error *(*run)(const struct experiment *experiment, struct time_range range, struct event_sink sink);
} REDUCERS[] = {
    {EVENT_LEAKED, EVENT_HELD_AT_PEAK, heap_reduce},
};

static bool serves(const struct reducer *reducer, const struct metric *metric)
{
    for (size_t i = 0; i < metric->term_count; i++)
        if (metric->terms[i].event_kind >= reducer->first_kind && metric->terms[i].event_kind <= reducer->last_kind)
            return true;
    return false;
}

bool metric_is_derived(const struct metric *metric)
{
    for (size_t i = 0; i < COUNT_OF(REDUCERS); i++)
        if (serves(&REDUCERS[i], metric))
            return true;
    return false;
}

struct error *metric_derive(const struct experiment *experiment, const struct metric *metric, struct time_range range,
                            struct event_sink sink)
{
    for (size_t i = 0; i < COUNT_OF(REDUCERS); i++)
        if (serves(&REDUCERS[i], metric))
            TRY(REDUCERS[i].run(experiment, range, sink));
    return NULL;
}
