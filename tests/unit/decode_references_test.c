/* Holds the sweep's quick decoders to what Zydis makes of the C library. */
#include "decode/movable.h"
#include "decode/references.h"
#include "object/object_private.h"
#include "unit.h"
#include "util/id_map.h"

static void note_guess(void *guesses, uint64_t source, uint64_t target, bool is_branch)
{
    id_map_set(guesses, source, (uint32_t)target * 2 + is_branch);
}

static void assert_agreement(const struct code_step *step, const struct movable *instruction)
{
    assert_int_equal(step->size, instruction->size);
    assert_int_equal(step->reference == REFERENCE_BRANCH, movable_is_branch(instruction));
    assert_int_equal(step->reference == REFERENCE_CALL, instruction->kind == MOVABLE_CALL);
    assert_int_equal(step->flow >= FLOW_END, instruction->ends_flow && !movable_is_call(instruction));
    if (step->reference != REFERENCE_NONE && step->reference != REFERENCE_CONSTANT)
        assert_int_equal(step->target, instruction->target);
}

static void the_sweep_agrees_with_zydis(void **state)
{
    SCOPED(object_release) struct object *libc = NULL;
    assert_ok(object_open(LIBC_PATH, &libc));
    const GElf_Shdr *text = elf_file_section(libc->file, ".text");
    struct bytes code = elf_file_section_bytes(libc->file, text);
    SCOPED(id_map_deinit) struct id_map guesses = {0};
    far_references_guess(code, text->sh_addr, note_guess, &guesses);
    struct decoder *decoder = decoder_create();
    assert_non_null(decoder);

    size_t far_references = 0;
    struct code_step step;
    for (size_t at = 0; at < code.size; at += step.size) {
        struct movable instruction;
        assert_true(code_step_read(code, text->sh_addr, at, &step));
        assert_true(
            movable_read(decoder, (struct bytes){code.data + at, code.size - at}, text->sh_addr + at, &instruction));
        assert_agreement(&step, &instruction);
        if (step.field_size == 4 || step.reference == REFERENCE_CALL || step.reference == REFERENCE_ADDRESS) {
            far_references++;
            assert_int_equal(id_map_get(&guesses, instruction.address + instruction.field - 1),
                             step.target * 2 + (step.reference == REFERENCE_BRANCH));
        }
    }
    assert_true(far_references > 10000);
    decoder_destroy(decoder);
}

static void a_reference_is_guessed_at_any_place(void **state)
{
    enum { ADDRESS = 0x1000, LONGEST = 60 };
    static const uint8_t jump[] = {0xe9, 0x10, 0, 0, 0};
    for (size_t size = sizeof jump; size <= LONGEST; size++) {
        for (size_t at = 0; at + sizeof jump <= size; at++) {
            SCOPED_FREE uint8_t *code = xcalloc(size, 1);
            memcpy(code + at, jump, sizeof jump);
            SCOPED(id_map_deinit) struct id_map guesses = {0};
            far_references_guess((struct bytes){code, size}, ADDRESS, note_guess, &guesses);
            assert_int_equal(guesses.count, 1);
            assert_int_equal(id_map_get(&guesses, ADDRESS + at), (ADDRESS + at + sizeof jump + 0x10) * 2 + 1);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sweep_agrees_with_zydis),
        cmocka_unit_test(a_reference_is_guessed_at_any_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
