#include "query/filters.h"

void filters_deinit(struct filters *filters)
{
    vec_for(term, &filters->terms)
        free(term->pattern);
    vec_deinit(&filters->terms);
    vec_deinit(&filters->cpus);
}

bool filters_have_term(const struct filters *filters, enum term_kind kind)
{
    vec_for(term, &filters->terms)
        if (term->kind == kind)
            return true;
    return false;
}
