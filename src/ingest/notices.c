#include "ingest/notices.h"

#include "util/buffer.h"

enum { MAX_OF_A_KIND = 5 };

void notices_deinit(struct notices *notices)
{
    string_pool_deinit(&notices->said);
    id_map_deinit(&notices->count_by_format);
}

void notices_warn(struct notices *notices, const char *format, ...)
{
    uint32_t count = id_map_intern(&notices->count_by_format, (uintptr_t)format, 0);
    if (count == MAX_OF_A_KIND)
        return;

    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    if (string_pool_find(&notices->said, text_bytes(text)) != ID_NONE)
        return;
    string_pool_intern(&notices->said, text_bytes(text));
    id_map_set(&notices->count_by_format, (uintptr_t)format, ++count);

    SCOPED_FREE char *line = xformat("%s%s", text, count == MAX_OF_A_KIND ? " (any more like it are not listed)" : "");
    writer_add_fact(notices->writer, (struct fact_row){.key = FACT_WARNING, .text = text_bytes(line)});
}
