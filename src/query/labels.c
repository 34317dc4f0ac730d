#include "query/labels.h"

#include "experiment/addition.h"
#include "query/selector.h"

struct error *label_from_filters(const struct experiment *experiment, const char *name, const struct filters *filters)
{
    SCOPED(selector_deinit) struct selector selector;
    SCOPED(selection_deinit) struct selection selection = {0};
    selector_init(&selector, filters);
    TRY(selector_apply(&selector, experiment, &selection));
    TRY(selector_check(&selector, NULL));

    struct experiment_label label = {name, selection.scope.hull};
    if (experiment->status == EXPERIMENT_COMPLETE && label.time.from >= experiment->duration)
        return error_create("the time range lies after the recording, which ends at %.3f s",
                            (double)experiment->duration / SECOND);
    for (uint32_t i = 1; i < experiment->threads.count && filters->terms.count; i++)
        if (selection.threads[i])
            vec_push(&label.threads, i);
    if (filters->terms.count && !label.threads.count)
        return error_create("none of these threads belongs to these processes");
    struct error *err = experiment_add_label(experiment, &label);
    vec_deinit(&label.threads);
    return err;
}
