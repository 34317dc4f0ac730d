#include "export/export.h"

static const struct export_format FORMATS[] = {
    {"folded", export_folded},
};

struct error *export_format_find(const char *name, const struct export_format **format)
{
    SCOPED(buffer_deinit) struct buffer names = {0};
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        if (name && strcmp(FORMATS[i].name, name) == 0) {
            *format = &FORMATS[i];
            return NULL;
        }
        buffer_format(&names, "%s%s", i ? ", " : "", FORMATS[i].name);
    }
    struct error *err = name ? error_create("unknown format '%s'", name) : error_create("--format is needed");
    return error_advise(err, "The formats are: %s.", buffer_text(&names));
}
