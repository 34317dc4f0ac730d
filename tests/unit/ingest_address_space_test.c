#include "unit.h"

#include "ingest/address_space.h"

enum { PAGES = 64, PAGE = 4096, OBJECTS = 3 };

struct page {
    const struct known_object *known;
    uint64_t offset;
};

static void assert_agrees(struct address_space *space, const struct page *pages)
{
    for (uint64_t i = 0; i < PAGES; i++) {
        struct run_address address = {i * PAGE + 5};
        const struct mapping *mapping = address_space_find(space, address);
        assert_ptr_equal(mapping ? mapping->known : NULL, pages[i].known);
        if (mapping)
            assert_int_equal(mapping_offset_of(mapping, address).value, pages[i].offset + 5);
    }
}

static void overlapping_mappings_agree_with_a_page_table(void **state)
{
    uint64_t seed = 6;
    struct objects objects = {0};
    struct known_object known[OBJECTS] = {0};
    for (int round = 0; round < 200; round++) {
        struct address_space space = {0};
        struct page pages[PAGES] = {0};
        for (int step = 0; step < 30; step++) {
            uint64_t first = next_random(&seed) % PAGES;
            uint64_t count = 1 + next_random(&seed) % 12;
            struct mapping mapping = {first * PAGE, (first + count) * PAGE};
            mapping.offset = (first + next_random(&seed) % 2) * PAGE;
            mapping.known = &known[next_random(&seed) % OBJECTS];
            address_space_map(&space, mapping, &objects);
            for (uint64_t i = 0; i < count && first + i < PAGES; i++)
                pages[first + i] = (struct page){mapping.known, mapping.offset + i * PAGE};
            assert_agrees(&space, pages);
        }
        struct address_space child = {0};
        address_space_copy(&child, &space, &objects);
        address_space_clear(&space, &objects);
        assert_agrees(&child, pages);
        address_space_clear(&child, &objects);
        for (int i = 0; i < OBJECTS; i++)
            assert_int_equal(known[i].users, 0);
    }
}

static void only_a_change_of_meaning_starts_a_generation(void **state)
{
    struct objects objects = {0};
    struct known_object known[2] = {0};
    struct address_space space = {0};
    assert_true(address_space_map(&space, (struct mapping){0x1000, 0x3000, 0, &known[0]}, &objects));
    assert_false(address_space_map(&space, (struct mapping){0x2000, 0x3000, 0x1000, &known[0]}, &objects));
    assert_true(address_space_map(&space, (struct mapping){0x3000, 0x4000, 0, &known[1]}, &objects));
    assert_int_equal(space.generation, 0);
    assert_true(address_space_map(&space, (struct mapping){0x1000, 0x2000, 0, &known[1]}, &objects));
    assert_int_equal(space.generation, 1);
    address_space_clear(&space, &objects);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlapping_mappings_agree_with_a_page_table),
        cmocka_unit_test(only_a_change_of_meaning_starts_a_generation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
