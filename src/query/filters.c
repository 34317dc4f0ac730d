#include "query/filters.h"

void filters_deinit(struct filters *filters)
{
    vec_for(term, &filters->terms)
        free(term->pattern);
    vec_deinit(&filters->terms);
    vec_deinit(&filters->cpus);
    free(filters->from.mark);
    free(filters->to.mark);
    vec_for(label, &filters->labels)
        free(*label);
    vec_deinit(&filters->labels);
}

bool filters_have_term(const struct filters *filters, enum term_kind kind)
{
    vec_for(term, &filters->terms)
        if (term->kind == kind)
            return true;
    return false;
}
