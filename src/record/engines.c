#include "record/engines.h"

static const struct engine_kind {
    const char *name;
    struct error *(*create)(struct recording *recording, const struct engine_request *request, struct engine **engine);
} ENGINES[] = {
    {"perf", perf_engine_create},
    {"timer", timer_engine_create},
};

static const struct engine_kind *find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(ENGINES); i++)
        if (strcmp(name, ENGINES[i].name) == 0)
            return &ENGINES[i];
    return NULL;
}

struct error *engines_check_name(const char *name)
{
    if (find(name) || strcmp(name, "auto") == 0)
        return NULL;
    SCOPED(buffer_deinit) struct buffer names = {0};
    for (size_t i = 0; i < COUNT_OF(ENGINES); i++)
        buffer_format(&names, ", %s", ENGINES[i].name);
    return error_create("there is no engine '%s': choose from auto%s", name, buffer_text(&names));
}

/* If all fail, the error is that of the first, whose remedy brings the most. */
struct error *engines_create(struct recording *recording, const struct engine_request *request, const char **name,
                             struct engine **engine)
{
    const struct engine_kind *chosen = find(*name);
    if (chosen)
        return chosen->create(recording, request, engine);

    *name = ENGINES[0].name;
    SCOPED(error_release) struct error *refusal = ENGINES[0].create(recording, request, engine);
    for (size_t i = 1; refusal && i < COUNT_OF(ENGINES); i++) {
        SCOPED(error_release) struct error *err = ENGINES[i].create(recording, request, engine);
        if (!err) {
            *name = ENGINES[i].name;
            notices_warn(&recording->ingest.notices, "fell back to the %s engine: %s", *name, error_message(refusal));
            return NULL;
        }
    }
    return TAKE(refusal);
}
