#include "unit.h"

#include "object/demangle.h"
#include "object/kallsyms.h"

static void assert_shown_as(const char *symbol, const char *wanted)
{
    SCOPED(buffer_deinit) struct buffer name = {0};
    demangle(symbol_stem(symbol), &name);
    assert_string_equal(buffer_text(&name), wanted);
}

static void copies_and_versions_have_the_name_of_their_function(void **state)
{
    assert_shown_as("parse.cold", "parse");
    assert_shown_as("parse.part.0.isra.12.cold", "parse");
    assert_shown_as("parse.llvm.8172635", "parse");
    assert_shown_as("memcpy@@GLIBC_2.14", "memcpy");
    assert_shown_as("_ZN1a1fEi.constprop.0", "a::f(int)");
    assert_shown_as("main.main.func1", "main.main.func1");
    assert_shown_as("main._omp_fn.0", "main._omp_fn.0");
}

static void cxx_and_rust_names_are_demangled(void **state)
{
    assert_shown_as("_ZNKSt6vectorIiSaIiEE4sizeEv", "std::vector<int, std::allocator<int> >::size() const");
    assert_shown_as("_Z3maxIiET_S0_S0_", "max<int>(int, int)");
    assert_shown_as("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write");
    assert_shown_as("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar");
    assert_shown_as("_Z", "_Z");
    assert_shown_as("_ZN3cut", "_ZN3cut");
}

static void deeply_nested_names_do_not_exhaust_the_stack(void **state)
{
    for (size_t depth = 1000; depth <= 64000; depth *= 2) {
        SCOPED(buffer_deinit) struct buffer symbol = {0};
        SCOPED(buffer_deinit) struct buffer name = {0};
        buffer_append_text(&symbol, "_Z1f");
        for (size_t i = 0; i < depth; i++)
            buffer_append_byte(&symbol, 'P');
        buffer_append_byte(&symbol, 'i');
        demangle(buffer_bytes(&symbol), &name);
        assert_true(name.size >= depth);
    }
}

static void names_that_would_grow_without_bound_stay_mangled(void **state)
{
    SCOPED(buffer_deinit) struct buffer symbol = {0};
    buffer_append_text(&symbol, "_Z1f1AIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMN"; *digit; digit++)
        buffer_format(&symbol, "S_IS%c_S%c_E", *digit, *digit);
    assert_shown_as(buffer_text(&symbol), buffer_text(&symbol));
}

static const char *name_at(const struct symbol_table *table, uint64_t address)
{
    const struct symbol *symbol = symbol_table_find(table, address).symbol;
    return symbol ? symbol->name : "(none)";
}

static void the_best_known_alias_names_the_code(void **state)
{
    SCOPED(symbol_table_deinit) struct symbol_table table = {0};
    symbol_table_add(&table, (struct symbol){"__GI___libc_malloc", .is_local = true}, 0x100, 0x20);
    symbol_table_add(&table, (struct symbol){"malloc"}, 0x100, 0x20);
    symbol_table_add(&table, (struct symbol){"__libc_malloc"}, 0x100, 0x20);
    symbol_table_add(&table, (struct symbol){"loop", .is_label = true}, 0x110, 0);
    symbol_table_finish(&table);
    assert_string_equal(name_at(&table, 0xff), "(none)");
    assert_string_equal(name_at(&table, 0x11f), "malloc");
    assert_string_equal(name_at(&table, 0x120), "(none)");

    SCOPED(buffer_deinit) struct buffer name = {0};
    symbol_table_display_name(&table, "__libc_malloc", &name);
    assert_string_equal(buffer_text(&name), "malloc");
}

static void kernel_symbols_run_to_the_next_one(void **state)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    SCOPED(symbol_table_deinit) struct symbol_table table = {0};
    buffer_append_text(&text, "ffffffff81000100 t second\t[module]\nffffffff81000000 T first\n");
    assert_ok(kallsyms_parse(&text, &table));
    assert_string_equal(name_at(&table, 0xffffffff810000ff), "first");
    assert_string_equal(name_at(&table, 0xffffffff81000100), "second");
}

static void ranges_are_found_as_by_a_plain_search(void **state)
{
    enum { COUNT = 300, SPACE = 100000 };
    uint64_t seed = 1;
    struct range all[COUNT];
    SCOPED(range_index_deinit) struct range_index index = {0};
    for (uint32_t i = 0; i < COUNT; i++) {
        all[i].start = next_random(&seed) % SPACE;
        all[i].size = (uint32_t)(next_random_of_any_width(&seed) % 1000);
        range_index_add(&index, all[i].start, all[i].size, i);
    }
    range_index_sort(&index);
    for (uint64_t address = 0; address < SPACE; address += 7) {
        uint32_t wanted = ID_NONE;
        for (uint32_t i = 0; i < COUNT; i++)
            if (address - all[i].start < all[i].size && (wanted == ID_NONE || all[i].start >= all[wanted].start))
                wanted = i;
        const struct range *found = range_index_find(&index, address);
        assert_int_equal(found ? found->id : ID_NONE, wanted);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_and_versions_have_the_name_of_their_function),
        cmocka_unit_test(cxx_and_rust_names_are_demangled),
        cmocka_unit_test(deeply_nested_names_do_not_exhaust_the_stack),
        cmocka_unit_test(names_that_would_grow_without_bound_stay_mangled),
        cmocka_unit_test(the_best_known_alias_names_the_code),
        cmocka_unit_test(kernel_symbols_run_to_the_next_one),
        cmocka_unit_test(ranges_are_found_as_by_a_plain_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
