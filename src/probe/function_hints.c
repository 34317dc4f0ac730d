/* What a user may have meant by a pattern that matches nothing. */
#include <ctype.h>

#include "object/inlining.h"
#include "probe/function_index.h"
#include "probe/function_pattern.h"
#include "util/function_name.h"

enum { LONGEST_COMPARED = 128, SHORTEST_FRAGMENT = 3, NOT_NEAR = UINT16_MAX };

/* The name without scopes, arguments and wildcards, in lower case. */
static void reduce(struct buffer *scratch, const char *name, char *word)
{
    const char *bare = function_name_in_form(scratch, name, NAME_BARE);
    for (const char *rest; (rest = function_name_skip_scope(bare));)
        bare = rest;
    size_t length = 0;
    for (; *bare && length < LONGEST_COMPARED; bare++)
        if (*bare != '*')
            word[length++] = (char)tolower((unsigned char)*bare);
    word[length] = '\0';
}

/* Two letters that have changed places count as one edit. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows[3][LONGEST_COMPARED + 1] = {0};
    size_t length = strlen(b);
    for (size_t j = 0; j <= length; j++)
        rows[0][j] = j;
    size_t i = 1;
    for (; a[i - 1]; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        row[0] = i;
        for (size_t j = 1; j <= length; j++) {
            row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN(row[j], rows[(i + 1) % 3][j - 2] + 1);
        }
    }
    return rows[(i - 1) % 3][length];
}

/* Slips of the pen come first, then names that contain what was asked for, the shortest first. */
static size_t distance_between(const char *wanted, const char *name)
{
    enum { MOST_EDITS = 3, LETTERS_PER_EDIT = 4 };
    size_t wanted_length = strlen(wanted);
    size_t length = strlen(name);
    size_t allowed = MIN((wanted_length + 1) / LETTERS_PER_EDIT, MOST_EDITS);
    if (MAX(length, wanted_length) - MIN(length, wanted_length) <= allowed && edit_distance(wanted, name) <= allowed)
        return edit_distance(wanted, name);
    return wanted_length >= SHORTEST_FRAGMENT && strstr(name, wanted) ? MOST_EDITS + length - wanted_length : NOT_NEAR;
}

static void offer(struct near_names *near, const char *name, size_t distance)
{
    size_t place = 0;
    for (size_t i = 0; i < near->count; i++) {
        if (strcmp(near->names[i], name) == 0)
            return;
        place += near->distances[i] <= distance;
    }
    if (place == MOST_NEAR_NAMES)
        return;
    if (near->count == MOST_NEAR_NAMES)
        free(near->names[--near->count]);
    for (size_t i = near->count++; i > place; i--) {
        near->names[i] = near->names[i - 1];
        near->distances[i] = near->distances[i - 1];
    }
    near->names[place] = xstrdup(name);
    near->distances[place] = distance;
}

static char *without_object(const char *pattern)
{
    const char *at = strrchr(pattern, '@');
    return xmemdup(pattern, at ? (size_t)(at - pattern) : strlen(pattern));
}

void function_index_near_names(struct function_index *index, const char *pattern, struct near_names *near)
{
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    SCOPED_FREE char *name_pattern = without_object(pattern);
    char wanted[LONGEST_COMPARED + 1] = "";
    char word[LONGEST_COMPARED + 1] = "";
    reduce(&scratch, name_pattern, wanted);
    function_index_load_all(index);
    vec_for(symbol, &index->symbols) {
        if (!*wanted || !code_symbol_is_function(index, symbol))
            continue;
        SCOPED_FREE char *name = function_display_name(&(struct function){.symbol = symbol->symbol.name});
        reduce(&scratch, name, word);
        size_t distance = distance_between(wanted, word);
        bool is_part = symbol_has_suffix(symbol->symbol.name, ".part.");
        if (distance != NOT_NEAR)
            offer(near, function_name_in_form(&scratch, name, is_part ? NAME_WITHOUT_PARAMETERS : NAME_BARE), distance);
    }
}

void near_names_deinit(struct near_names *near)
{
    while (near->count)
        free(near->names[--near->count]);
}

char *function_index_inlined_into(struct function_index *index, const char *pattern, bool is_program)
{
    SCOPED(function_pattern_deinit) struct function_pattern parsed = {0};
    if (!function_pattern_init(&parsed, pattern, index->path, is_program) || !object_is_intact(index->object))
        return NULL;
    return inlining_find_caller(index->object, (struct inlining_query){parsed.name, parsed.is_glob});
}
