#include "probe/unmatched.h"

#include <limits.h>

#include "os/file.h"
#include "os/time.h"
#include "util/pattern.h"

/* The search reads every name and all of the DWARF, so it ends with the object that takes it beyond this. */
#define PATIENCE (2 * SECOND)

struct clues {
    const char *pattern;
    const char *object; /* that the pattern asks for, or NULL */
    bool has_object;
    char *elsewhere; /* a pattern that would have matched */
    char *inlined_into;
    struct near_names near;
};

static void clues_deinit(struct clues *clues)
{
    free(clues->elsewhere);
    free(clues->inlined_into);
    near_names_deinit(&clues->near);
}

static void search_index(struct clues *clues, struct function_index *index, const struct known_code *code)
{
    const char *pattern = clues->pattern;
    const char *file = path_base_name(code->path);
    const char *version = strstr(file, ".so");
    SCOPED_FREE char *here = xformat("%.*s@%.*s", (int)(clues->object ? clues->object - 1 - pattern : INT_MAX), pattern,
                                     (int)(version ? version - file : INT_MAX), file);
    SCOPED_VEC function_list found = {0};
    function_index_match(index, here, code->is_program, &found);
    if (found.count && !clues->elsewhere)
        clues->elsewhere = TAKE(here);
    /* The C library's DWARF is large, and what it has inlined is seldom meant. */
    if (!clues->inlined_into && (code->is_program || clues->object || strncmp(file, "libc.", 5) != 0))
        clues->inlined_into = function_index_inlined_into(index, pattern, code->is_program);
    function_index_near_names(index, pattern, &clues->near);
}

static void search_code(struct clues *clues, const struct known_code *code)
{
    struct object *object = NULL;
    bool is_partial;
    SCOPED(error_release)
    struct error *err = code->index ? NULL : mapped_file_open(&code->report, &object, &is_partial);
    if (err)
        return;
    struct function_index *index = object ? function_index_create(object, code->path) : code->index;
    search_index(clues, index, code);
    if (object)
        function_index_destroy(index);
    object_release(&object);
}

/* Programs come first. */
static void gather(struct clues *clues, const struct catalog *catalog)
{
    uint64_t deadline = time_now() + PATIENCE;
    for (int round = 0; round < 2; round++) {
        vec_for(code, &catalog->by_key) {
            clues->has_object |= clues->object && pattern_matches_object(clues->object, (*code)->path);
            if ((*code)->is_program == (round == 0) && !clues->inlined_into && time_now() < deadline)
                search_code(clues, *code);
        }
    }
}

char *unmatched_explain(const struct catalog *catalog, const char *pattern)
{
    const char *at = strrchr(pattern, '@');
    SCOPED(clues_deinit) struct clues clues = {pattern, at ? at + 1 : NULL};
    gather(&clues, catalog);

    struct buffer text = {0};
    buffer_format(&text, "'%s' matched no function", pattern);
    if (clues.inlined_into) {
        buffer_format(&text, ": it was inlined into %s, so probe that, or build with -fno-inline", clues.inlined_into);
        return buffer_take_text(&text);
    }
    if (clues.object && !clues.has_object && catalog->by_key.count)
        buffer_format(&text, ": no object '%s' was loaded", clues.object);
    if (clues.elsewhere)
        buffer_format(&text, "; try '%s'", clues.elsewhere);
    for (size_t i = 0; !clues.elsewhere && i < clues.near.count; i++)
        buffer_format(&text, "%s%s", i ? ", " : "; near names: ", clues.near.names[i]);
    return buffer_take_text(&text);
}
