#include "object/demangle.h"

#include <ctype.h>

/* libiberty's headers declare two functions that we already have, one of them with other parameters. */
#define HAVE_DECL_BASENAME 1
#define xmemdup libiberty_xmemdup
#include <libiberty/demangle.h>
#undef xmemdup

/* libiberty's own limit refuses names of over 1 KB, which templates often exceed. Its use of the stack grows with the
 * name, so there has to be one. */
#define LONGEST_MANGLED_NAME (8 * KIB)

static const char *const clone_words[] = {"cold",  "isra",       "part",        "constprop", "lto_priv", "llvm",
                                          "clone", "localalias", "specialized", "argprom",   "argelim",  "__uniq"};

/* The length of the name without its last suffix ".WORD" or ".WORD.NUMBER", if that is one of a clone. */
static size_t without_clone_suffix(const char *name, size_t length)
{
    size_t end = length;
    while (end > 0 && isdigit((unsigned char)name[end - 1]))
        end--;
    end = end > 0 && end < length && name[end - 1] == '.' ? end - 1 : length;

    const char *dot = memrchr(name, '.', end);
    if (!dot || dot == name)
        return length;
    struct bytes word = {(const uint8_t *)dot + 1, (size_t)(name + end - dot - 1)};
    for (size_t i = 0; i < COUNT_OF(clone_words); i++)
        if (bytes_equal(word, text_bytes(clone_words[i])))
            return (size_t)(dot - name);
    return length;
}

struct bytes symbol_stem(const char *name)
{
    size_t length = *name ? 1 + strcspn(name + 1, "@") : 0;
    for (size_t shorter; (shorter = without_clone_suffix(name, length)) < length;)
        length = shorter;
    return (struct bytes){(const uint8_t *)name, length};
}

bool is_mangled(struct bytes stem)
{
    return stem.size > 2 && stem.data[0] == '_' && (stem.data[1] == 'Z' || stem.data[1] == 'R');
}

static void append_piece(const char *piece, size_t size, void *name)
{
    buffer_append(name, piece, size);
}

void demangle(struct bytes stem, struct buffer *name)
{
    size_t start = name->size;
    if (is_mangled(stem) && stem.size <= LONGEST_MANGLED_NAME) {
        SCOPED_FREE char *mangled = xmemdup(stem.data, stem.size);
        /* Rust goes first: its older names are also valid C++ names. */
        if (rust_demangle_callback(mangled, DMGL_NO_OPTS, append_piece, name))
            return;
        name->size = start;
        int options = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT;
        if (cplus_demangle_v3_callback(mangled, options, append_piece, name))
            return;
        name->size = start;
    }
    buffer_append(name, stem.data, stem.size);
}
