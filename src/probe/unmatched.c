#include "probe/unmatched.h"

char *unmatched_explain(const struct catalog *catalog, const char *pattern)
{
    (void)catalog;
    return xformat("'%s' matched no function", pattern);
}
