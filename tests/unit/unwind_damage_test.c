/* Damaged call frame information may end a walk early, but never crashes it or keeps it going. */
#include "decode/prologue.h"
#include "unwind/expression.h"
#include "unwind/lookup.h"
#include "unwind_objects.h"

enum { STACK_WORDS = 256, STACK_START = 0x70000000, CACHE_ENTRIES = 64, MAX_FRAMES = 100000 };

static bool find_code(void *context, struct run_address address, struct code_region *region)
{
    struct module_range code = module_code_at(context, address.value);
    *region = (struct code_region){code.address, code.address + code.bytes.size, 0, context};
    return code.bytes.size > 0;
}

/* A copy of its own, so that a sanitizer sees any read past the end. */
static uint8_t *damage(struct bytes *bytes, size_t one_in, uint64_t *seed)
{
    static const uint8_t awkward[] = {0x00, 0x0a, 0x0b, 0x0f, 0x10, 0x16, 0x2f, 0x7f, 0x80, 0xff};
    size_t size = bytes->size - next_random(seed) % 16;
    uint8_t *copy = memcpy(xmalloc(size), bytes->data, size);
    for (size_t i = 0; i < size / one_in; i++) {
        uint64_t value = next_random(seed);
        copy[next_random(seed) % size] = i % 2 ? (uint8_t)value : awkward[value % COUNT_OF(awkward)];
    }
    *bytes = (struct bytes){copy, size};
    return copy;
}

/* A place in the code, which follows a call if there is one nearby. */
static uint64_t random_code(const struct unwind_module *module, uint64_t *seed)
{
    struct module_range code = module->code[0];
    const uint8_t *from = code.bytes.data + next_random(seed) % (code.bytes.size - 100);
    const uint8_t *call = memchr(from, 0xe8, 64);
    return code.address + (uint64_t)((call ? call + 5 : from) - code.bytes.data);
}

static size_t walk_random_stack(const struct unwinder *unwinder, uint64_t *seed)
{
    static struct run_address addresses[MAX_FRAMES];
    uint64_t stack[STACK_WORDS];
    for (size_t i = 0; i < STACK_WORDS; i++)
        stack[i] = next_random(seed) % 4 ? random_code(unwinder->context, seed)
                                         : STACK_START + next_random(seed) % STACK_WORDS * ARCH_WORD_SIZE;
    struct registers registers = {0};
    for (enum arch_register which = 0; which < ARCH_REGISTER_COUNT; which++)
        if (next_random(seed) % 8)
            registers_set(&registers, which, stack[which]);
    registers_set(&registers, ARCH_SP, STACK_START);
    registers_set(&registers, ARCH_PC, random_code(unwinder->context, seed));

    struct walk walk;
    walk_init(&walk, &registers);
    struct frame_list frames = {addresses, 0, MAX_FRAMES};
    struct stack_window window = {STACK_START, {(const uint8_t *)stack, sizeof stack}};
    assert_int_not_equal(walk_frames(unwinder, &walk, &window, &frames), WALK_FULL);
    return frames.count;
}

static void walks_end_whatever_the_tables_say(void **state)
{
    SCOPED(object_release) struct object *object = open_real_object(LIBC_PATH);
    SCOPED_FREE void *cache_memory = xcalloc(1, rule_cache_size(CACHE_ENTRIES));
    uint64_t seed = 11;
    size_t callers = 0;
    for (uint32_t round = 1; round <= 12; round++) {
        struct unwind_module module = *object_unwind_module(object);
        module.id = round;
        module.load_more = NULL;
        struct cfi_section *section = &module.eh_frame;
        uint8_t *frames = damage(&section->frames.bytes, 8U << round % 6, &seed);
        uint8_t *header = damage(&section->header.bytes, 2000, &seed);
        size_t count = cfi_build_index(section, NULL, 0);
        SCOPED_FREE struct cfi_index_entry *index = xcalloc(count + 1, sizeof *index);
        section->index = index;
        section->index_count = cfi_build_index(section, index, count);
        assert_int_equal(section->index_count, count);

        struct unwinder unwinder = {rule_cache_init(cache_memory, CACHE_ENTRIES), &module, find_code,
                                    prologue_frame_pointer_offset};
        for (int i = 0; i < 40; i++)
            callers += walk_random_stack(&unwinder, &seed) - 1;
        free(frames);
        free(header);
    }
    assert_true(callers > 20);
}

static void any_expression_ends(void **state)
{
    uint64_t seed = 12;
    uint64_t stack[4] = {0};
    struct stack_window window = {0, {(const uint8_t *)stack, sizeof stack}};
    struct registers registers = {.known = UINT32_MAX};
    struct stack_reader reader = stack_reader_over(&window);
    uint64_t result;
    static const uint8_t skip_to_itself[] = {0x2f, 0xfd, 0xff};
    assert_false(expression_evaluate((struct bytes){skip_to_itself, 3}, &registers, &reader, NULL, &result));

    size_t answers = 0;
    for (int round = 0; round < 200000; round++) {
        uint8_t program[12];
        for (size_t i = 0; i < sizeof program; i++)
            program[i] = (uint8_t)(next_random(&seed) % (i % 4 ? 0x38 : 0x100));
        uint64_t cfa = next_random_of_any_width(&seed);
        reader = stack_reader_over(&window);
        answers += expression_evaluate((struct bytes){program, 1 + next_random(&seed) % sizeof program}, &registers,
                                       &reader, &cfa, &result);
    }
    assert_true(answers > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(walks_end_whatever_the_tables_say),
        cmocka_unit_test(any_expression_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
