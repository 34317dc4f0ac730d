#include "query/search.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "os/file.h"
#include "util/function_name.h"
#include "util/pattern.h"

enum { MAX_COMPARED_LENGTH = 64 };

void search_deinit(struct search *search)
{
    for (size_t i = 0; i < SEARCH_MAX_SUGGESTIONS; i++)
        free(search->nearest[i].text);
}

/* The edits that turn the pattern into the text, whatever their case. What the text has before and after the likest
 * part costs little, since people remember parts of names. */
static size_t distance_between(const char *pattern, const char *text)
{
    enum { EDIT = 8, SURPLUS = 1 };
    size_t length = strnlen(pattern, MAX_COMPARED_LENGTH);
    size_t costs[MAX_COMPARED_LENGTH + 1];
    for (size_t i = 0; i <= length; i++)
        costs[i] = i * EDIT;
    for (; *text; text++) {
        size_t diagonal = costs[0];
        costs[0] += SURPLUS;
        for (size_t i = 1; i <= length; i++) {
            bool is_same = tolower((unsigned char)pattern[i - 1]) == tolower((unsigned char)*text);
            size_t replaced = diagonal + (is_same ? 0 : EDIT);
            size_t skipped = MIN(costs[i - 1] + EDIT, costs[i] + (i == length ? SURPLUS : EDIT));
            diagonal = costs[i];
            costs[i] = MIN(replaced, skipped);
        }
    }
    return costs[length];
}

static void suggest(struct search *search, const char *text, size_t distance)
{
    struct suggestion *nearest = search->nearest;
    for (size_t i = 0; i < SEARCH_MAX_SUGGESTIONS && nearest[i].text; i++)
        if (strcmp(nearest[i].text, text) == 0)
            return;
    size_t at = 0;
    while (at < SEARCH_MAX_SUGGESTIONS && nearest[at].text && nearest[at].distance <= distance)
        at++;
    if (at == SEARCH_MAX_SUGGESTIONS || !*text)
        return;
    free(nearest[SEARCH_MAX_SUGGESTIONS - 1].text);
    memmove(nearest + at + 1, nearest + at, (SEARCH_MAX_SUGGESTIONS - 1 - at) * sizeof *nearest);
    nearest[at] = (struct suggestion){xstrdup(text), distance};
}

static bool conclude(struct search *search, bool matches, const char *candidate)
{
    search->has_matched |= matches;
    if (!search->has_matched)
        suggest(search, candidate, distance_between(search->pattern, candidate));
    return matches;
}

bool search_try_task(struct search *search, uint32_t id, const char *name)
{
    char number[sizeof "4294967295"];
    snprintf(number, sizeof number, "%" PRIu32, id);
    bool matches = strcmp(search->pattern, number) == 0 || pattern_matches_text(search->pattern, name);
    return conclude(search, matches, isdigit((unsigned char)search->pattern[0]) ? number : name);
}

bool search_try_object(struct search *search, const char *path)
{
    return conclude(search, pattern_matches_object(search->pattern, path), path_base_name(path));
}

/* A recording of several processes has several main programs: every file that is not named as a library is. */
static bool is_program(const char *path, enum object_kind kind)
{
    const char *base = path_base_name(path);
    const char *extension = strrchr(base, '.');
    return kind == OBJECT_FILE && !strstr(base, ".so.") && !(extension && strcmp(extension, ".so") == 0);
}

bool search_try_function(struct search *search, const char *name, const char *object_path, enum object_kind kind)
{
    bool is_in_program = is_program(object_path, kind);
    bool matches = pattern_matches_function(search->pattern, name, object_path, is_in_program);
    search->has_matched |= matches;
    if (search->has_matched)
        return matches;

    if (!is_in_program && pattern_matches_function(search->pattern, name, object_path, true)) {
        SCOPED_FREE char *with_object = xformat("%s@%s", search->pattern, path_base_name(object_path));
        suggest(search, with_object, 0);
        return false;
    }
    SCOPED(buffer_deinit) struct buffer text = {0};
    function_name_in_form(&text, name, NAME_BARE);
    if (strchr(search->pattern, '@') && kind != OBJECT_MARKER)
        buffer_format(&text, "@%s", path_base_name(object_path));
    return conclude(search, false, buffer_text(&text));
}

struct error *search_failure(const struct search *search, const char *noun)
{
    struct error *err = error_create("no %s matches '%s'", noun, search->pattern);
    SCOPED(buffer_deinit) struct buffer list = {0};
    for (size_t i = 0; i < SEARCH_MAX_SUGGESTIONS && search->nearest[i].text; i++)
        buffer_format(&list, "%s'%s'", i ? ", " : "", search->nearest[i].text);
    return list.size ? error_advise(err, "The nearest: %s.", buffer_text(&list)) : err;
}
