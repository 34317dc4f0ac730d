/* The unwinder's own decoder against Zydis. */
#include <Zydis/Zydis.h>

#include "arch/instruction.h"
#include "unwind/lookup.h"
#include "unwind_objects.h"

static void assert_same_flow(const struct instruction *ours, const ZydisDecodedInstruction *theirs)
{
    enum operation operation = ours->operation;
    ZydisInstructionCategory category = theirs->meta.category;
    if (theirs->meta.isa_ext == ZYDIS_ISA_EXT_RTM) /* Zydis counts transactions as branches */
        return;
    assert_int_equal(operation == OP_CALL || operation == OP_CALL_INDIRECT, category == ZYDIS_CATEGORY_CALL);
    assert_int_equal(operation >= OP_JUMP && operation <= OP_JUMP_INDIRECT, category == ZYDIS_CATEGORY_UNCOND_BR);
    assert_int_equal(operation == OP_BRANCH, category == ZYDIS_CATEGORY_COND_BR);
    assert_int_equal(operation == OP_RETURN, category == ZYDIS_CATEGORY_RET);
    assert_int_equal(operation == OP_PUSH || operation == OP_PUSH_GLOBAL, category == ZYDIS_CATEGORY_PUSH);
    if (operation == OP_CALL || operation == OP_JUMP || operation == OP_BRANCH)
        assert_int_equal(ours->offset, theirs->raw.imm[0].value.s);
}

static void decoding_agrees_with_zydis(void **state)
{
    SCOPED(object_release) struct object *object = open_real_object(*state);
    struct unwind_module *module = object_unwind_module(object);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    size_t count = 0;
    struct fde fde;
    for (size_t offset = 0; count < 500000 && next_fde(&module->eh_frame, &offset, &fde);) {
        struct module_range code = module_code_at(module, fde.start);
        size_t end = fde.start - code.address + fde.size;
        ZydisDecodedInstruction theirs;
        for (size_t at = fde.start - code.address; at < end && !fde.cie.is_signal_frame; at += theirs.length, count++) {
            if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code.bytes.data + at, end - at, &theirs)))
                break;
            struct instruction ours;
            if (!instruction_decode(code.bytes, at, &ours) || ours.size != theirs.length)
                fail_msg("wrong length at %#zx", (size_t)code.address + at);
            assert_same_flow(&ours, &theirs);
            struct preceding_call call = instruction_call_before(code.bytes, at + ours.size);
            assert_true(ours.operation != OP_CALL || (call.direct && call.offset == ours.offset));
            assert_true(ours.operation != OP_CALL_INDIRECT || call.indirect);
        }
    }
    assert_true(count > 100000);
}

static void a_cut_instruction_is_refused(void **state)
{
    static const uint8_t load[] = {0x48, 0x8b, 0xac, 0x24, 0x00, 0x01, 0x00, 0x00}; /* mov 0x100(%rsp),%rbp */
    struct instruction instruction;
    for (size_t size = 0; size < sizeof load; size++)
        assert_false(instruction_decode((struct bytes){load, size}, 0, &instruction));
    assert_true(instruction_decode((struct bytes){load, sizeof load}, 0, &instruction));
    assert_int_equal(instruction.operation, OP_LOAD);
    assert_int_equal(instruction.reg, ARCH_FP);
    assert_int_equal(instruction.base, ARCH_SP);
    assert_int_equal(instruction.offset, 0x100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_ON_REAL_OBJECTS(decoding_agrees_with_zydis),
        cmocka_unit_test(a_cut_instruction_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
