#include "object/kallsyms.h"

#include <ctype.h>

/* A line is "ADDRESS TYPE NAME", and then a tab and "[MODULE]" if it is in one. */
static void parse_line(char *line, struct symbol_table *table)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);
    if (!address || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
        return;
    int type = (unsigned char)rest[1];
    char *name = rest + 3;
    *strchrnul(name, '\t') = '\0';
    /* Data is entered without a name, so that the function before it ends there. */
    bool is_code = tolower(type) == 't' || tolower(type) == 'w';
    struct symbol symbol = {.name = is_code ? name : "", .is_local = type == 't', .is_weak = tolower(type) == 'w'};
    symbol_table_add(table, symbol, address, 0);
}

struct error *kallsyms_parse(struct buffer *text, struct symbol_table *table)
{
    buffer_append_byte(text, '\0');
    for (char *rest = (char *)text->data; rest;)
        parse_line(strsep(&rest, "\n"), table);
    symbol_table_finish(table);
    if (table->symbols.count)
        return NULL;
    return error_advise(error_create("kernel functions have no names: /proc/kallsyms hides their addresses"),
                        "Run sonde as root, or set kernel.kptr_restrict to 0.");
}
