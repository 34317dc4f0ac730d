#include "object/demangle.h"

#include <ctype.h>
#include <setjmp.h>

/* libiberty's headers declare functions that we already have, one of them with other parameters. */
#define HAVE_DECL_BASENAME 1
#define xcalloc libiberty_xcalloc
#define xmalloc libiberty_xmalloc
#define xmemdup libiberty_xmemdup
#define xstrdup libiberty_xstrdup
#include <libiberty/demangle.h>
#undef xcalloc
#undef xmalloc
#undef xmemdup
#undef xstrdup

/* libiberty's own limit refuses names of over 1 KB, which templates often exceed. Its use of the stack grows with the
 * name, so there has to be one. */
#define LONGEST_MANGLED_NAME (8 * KIB)
/* Names refer back to their own parts, so a short one can stand for gigabytes. */
#define LONGEST_NAME (64 * KIB)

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

struct output {
    struct buffer *name;
    size_t limit;
    jmp_buf give_up; /* libiberty has no other way to be stopped */
};

static void append_piece(const char *piece, size_t size, void *argument)
{
    struct output *output = argument;
    if (output->name->size + size > output->limit)
        longjmp(output->give_up, 1);
    buffer_append(output->name, piece, size);
}

typedef int demangler(const char *mangled, int options, demangle_callbackref append, void *argument);

static bool try_demangler(demangler *run, int options, const char *mangled, struct buffer *name)
{
    struct output output = {name, name->size + LONGEST_NAME};
    if (setjmp(output.give_up) == 0) {
        if (run(mangled, options, append_piece, &output))
            return true;
    }
    output.name->size = output.limit - LONGEST_NAME;
    return false;
}

void demangle(struct bytes stem, struct buffer *name)
{
    if (is_mangled(stem) && stem.size <= LONGEST_MANGLED_NAME) {
        SCOPED_FREE char *mangled = xmemdup(stem.data, stem.size);
        int cxx_options = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT;
        /* Rust goes first: its older names are also valid C++ names. */
        if (try_demangler(rust_demangle_callback, DMGL_NO_OPTS, mangled, name) ||
            try_demangler(cplus_demangle_v3_callback, cxx_options, mangled, name))
            return;
    }
    buffer_append(name, stem.data, stem.size);
}
