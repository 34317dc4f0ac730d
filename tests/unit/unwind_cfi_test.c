/* Call frame information of real objects: read against libdw, and used to judge what is worked out from code alone. */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "arch/instruction.h"
#include "unwind/cfi_row.h"
#include "unwind/lookup.h"
#include "unwind/trace.h"
#include "unwind_objects.h"

static void assert_same_cfa(const struct cfi_row *row, Dwarf_Frame *frame)
{
    Dwarf_Op *ops;
    size_t count;
    assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
    if (row->cfa_expression.size > 0) {
        assert_int_equal(ops[0].atom, row->cfa_expression.data[0]);
        return;
    }
    assert_int_equal(ops[0].atom, DW_OP_bregx);
    assert_int_equal(ops[0].number, row->cfa_register);
    assert_int_equal(ops[0].number2, row->cfa_offset);
}

static void assert_same_rule(const struct cfi_rule *rule, Dwarf_Frame *frame, int column)
{
    Dwarf_Op room[3];
    Dwarf_Op *ops;
    size_t count;
    assert_int_equal(dwarf_frame_register(frame, column, room, &ops, &count), 0);
    if (rule->kind == CFI_SAME || rule->kind == CFI_UNDEFINED) {
        assert_true(count == 0 || column == ARCH_SP);
        return;
    }
    assert_true(count > 0);
    if (rule->kind == CFI_IN_REGISTER) {
        assert_int_equal(ops[0].atom, DW_OP_regx);
        assert_int_equal(ops[0].number, rule->offset);
        return;
    }
    bool is_value = rule->kind == CFI_IS_OFFSET || rule->kind == CFI_IS_EXPRESSION;
    assert_int_equal(ops[count - 1].atom == DW_OP_stack_value, is_value);
    assert_int_equal(ops[0].atom, DW_OP_call_frame_cfa);
    if (rule->kind == CFI_AT_OFFSET || rule->kind == CFI_IS_OFFSET)
        assert_int_equal(count - is_value > 1 ? ops[1].number : 0, rule->offset);
    else
        assert_int_equal(ops[1].atom, rule->expression[0]);
}

static void assert_same_row(const struct cfi_section *section, uint64_t address, Dwarf_Frame *frame)
{
    struct fde fde;
    struct cfi_row row;
    assert_true(fde_find(section, (struct link_address){address}, &fde));
    assert_true(cfi_row_at(&fde, (struct link_address){address}, &row));
    assert_same_cfa(&row, frame);
    for (int column = 0; column < ARCH_REGISTER_COUNT; column++)
        assert_same_rule(&row.registers[column], frame, column);
}

static void every_row_agrees_with_libdw(void **state)
{
    SCOPED(object_release) struct object *object = open_real_object(*state);
    const struct cfi_section *section = &object_unwind_module(object)->eh_frame;
    struct bytes image = object_image(object);
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)image.data, image.size);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
    size_t rows = 0;
    struct fde fde;
    for (size_t offset = 0; next_fde(section, &offset, &fde);) {
        for (Dwarf_Addr at = fde.start, end = 0; at < fde.start + fde.size; at = end, rows++) {
            SCOPED_FREE Dwarf_Frame *frame = NULL;
            assert_int_equal(dwarf_cfi_addrframe(cfi, at, &frame), 0);
            dwarf_frame_info(frame, NULL, &end, NULL);
            assert_same_row(section, at, frame);
            assert_same_row(section, MIN(end, fde.start + fde.size) - 1, frame);
        }
    }
    print_message("%zu rows\n", rows);
    assert_true(rows > 10000);
    dwarf_cfi_end(cfi);
    elf_end(elf);
}

static void an_index_finds_what_the_header_finds(void **state)
{
    SCOPED(object_release) struct object *object = open_real_object(*state);
    const struct cfi_section *section = &object_unwind_module(object)->eh_frame;
    assert_true(cfi_has_search_table(section));
    struct cfi_section indexed = {.frames = section->frames, .address_size = 8};
    indexed.index_count = cfi_build_index(&indexed, NULL, 0);
    SCOPED_FREE struct cfi_index_entry *entries = xcalloc(indexed.index_count, sizeof *entries);
    assert_int_equal(cfi_build_index(&indexed, entries, indexed.index_count), indexed.index_count);
    indexed.index = entries;
    for (size_t i = 0; i < 2 * indexed.index_count; i++) {
        struct link_address address = {entries[i / 2].start + entries[i / 2].size - i % 2};
        struct link_address starts[2] = {{0}};
        uint64_t sizes[2] = {0};
        assert_int_equal(cfi_find_range(section, address, &starts[0], &sizes[0]),
                         cfi_find_range(&indexed, address, &starts[1], &sizes[1]));
        assert_int_equal(starts[0].value, starts[1].value);
        assert_int_equal(sizes[0], sizes[1]);
    }
}

static void tracing_nearly_always_finds_what_the_cfi_says(void **state)
{
    SCOPED(object_release) struct object *object = open_real_object(*state);
    struct unwind_module *module = object_unwind_module(object);
    size_t tried = 0;
    size_t right = 0;
    size_t wrong = 0;
    struct fde fde;
    for (size_t offset = 0; tried < 100000 && next_fde(&module->eh_frame, &offset, &fde);) {
        struct module_range code = module_code_at(module, fde.start);
        struct instruction instruction;
        for (uint64_t at = fde.start;
             at < fde.start + fde.size && instruction_decode(code.bytes, at - code.address, &instruction);
             at += instruction.size) {
            struct cfi_row row;
            struct frame_layout layout;
            if (instruction.operation == OP_NOP || !cfi_row_at(&fde, (struct link_address){at}, &row) ||
                row.cfa_expression.size > 0 || row.cfa_register != ARCH_SP)
                continue;
            tried++;
            if (trace_layout(code.bytes, at - code.address, false, &layout) == TRACE_RETURN)
                *(layout.cfa_register == ARCH_SP && layout.cfa_offset == row.cfa_offset ? &right : &wrong) += 1;
        }
    }
    print_message("of %zu instructions, %zu right and %zu wrong\n", tried, right, wrong);
    assert_true(right > 50 * wrong);
    assert_true(right > tried / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_ON_REAL_OBJECTS(every_row_agrees_with_libdw),
        TEST_ON_REAL_OBJECTS(an_index_finds_what_the_header_finds),
        TEST_ON_REAL_OBJECTS(tracing_nearly_always_finds_what_the_cfi_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
