#include "probe/function_pattern.h"

#include <ctype.h>

#include "object/demangle.h"
#include "util/pattern.h"

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* What a demangler writes of its own accord, before a function's parameters. */
static const char DEMANGLERS_WORDS[] =
    "std allocator basic_string basic_istream basic_ostream basic_iostream char_traits operator new delete co_await "
    "anonymous namespace lambda unnamed type default arg abi auto decltype nullptr const volatile restrict void bool "
    "wchar_t char8_t char16_t char32_t unsigned short long __int128 __float128 double true false non-virtual covariant "
    "return thunk to TLS init wrapper function for transaction clone closure shim vtable as dyn mut fn unsafe extern "
    "str u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64";

static bool is_written_by_demangler(const char *word, size_t length)
{
    return isdigit((unsigned char)*word) || memmem(DEMANGLERS_WORDS, sizeof DEMANGLERS_WORDS, word, length);
}

/* The longest word that comes from the symbol, or else the longest of all. */
static void choose_needle(struct function_pattern *pattern)
{
    const char *end = pattern->name + strcspn(pattern->name, "[\\<(");
    struct bytes best = {(const uint8_t *)""};
    for (const char *word = pattern->name; word < end;) {
        size_t length = strspn(word, WORD_LETTERS);
        bool is_mangled_too = length && !is_written_by_demangler(word, length);
        if (is_mangled_too == pattern->is_needle_mangled ? length > best.size : is_mangled_too) {
            best = (struct bytes){(const uint8_t *)word, length};
            pattern->is_needle_mangled = is_mangled_too;
        }
        word += MAX(length, 1);
    }
    pattern->needle = xmemdup(best.data, best.size);
}

bool function_pattern_init(struct function_pattern *pattern, const char *text, const char *path, bool is_program)
{
    const char *at = strrchr(text, '@');
    *pattern = (struct function_pattern){xmemdup(text, at ? (size_t)(at - text) : strlen(text))};
    if (at && !pattern_matches_object(at + 1, path))
        return false;
    bool has_wildcards = strpbrk(pattern->name, "*?[");
    pattern->is_glob = has_wildcards && (at || is_program);
    pattern->matches_all = pattern->is_glob && strcmp(pattern->name, "*") == 0;
    choose_needle(pattern);
    /* Elsewhere a wildcard stands for itself, as it can only in an operator or between brackets. */
    return pattern->is_glob || !has_wildcards || strstr(pattern->name, "operator") || strpbrk(pattern->name, "(<[");
}

void function_pattern_deinit(struct function_pattern *pattern)
{
    free(pattern->name);
    free(pattern->needle);
}

bool function_pattern_may_match(const struct function_pattern *pattern, const char *symbol)
{
    return strstr(symbol, pattern->needle) || (!pattern->is_needle_mangled && is_mangled(text_bytes(symbol)));
}
