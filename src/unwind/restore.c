#include "unwind/restore.h"

#include "arch/idioms.h"
#include "unwind/expression.h"

static void load_register(struct walk *walk, enum arch_register which, uint64_t slot, struct stack_reader *reader)
{
    registers_set(&walk->registers, which, stack_read(reader, slot, ARCH_WORD_SIZE));
    walk->doubtful &= ~(1U << which);
}

/* A slot below the stack pointer has either been popped, and the register holds its value, or is in use in the red
 * zone. Where it cannot be read, the register's value is the best there is. */
static void load_saved_register(struct walk *walk, enum arch_register which, uint64_t slot, uint64_t sp,
                                struct stack_reader *reader)
{
    bool is_below = slot < sp && sp - slot <= ARCH_RED_ZONE_SIZE;
    if (is_below && (reader->window->stale || !window_holds(reader->window, slot, ARCH_WORD_SIZE)))
        walk->doubtful |= 1U << which;
    else
        load_register(walk, which, slot, reader);
}

bool restore_by_layout(struct walk *walk, const struct frame_layout *layout, struct stack_reader *reader)
{
    struct registers *registers = &walk->registers;
    if (!registers_have(registers, (enum arch_register)layout->cfa_register))
        return false;
    uint64_t sp = registers->values[ARCH_SP];
    uint64_t cfa = registers->values[layout->cfa_register] + (uint64_t)layout->cfa_offset;
    registers->known &= ARCH_PRESERVED_MASK & ~(uint32_t)layout->lost;
    for (unsigned i = 0; i < ARCH_PRESERVED_COUNT; i++)
        if (layout->slots[i])
            load_saved_register(walk, arch_preserved(i), cfa - (uint64_t)layout->slots[i] * ARCH_WORD_SIZE, sp, reader);
    load_register(walk, ARCH_PC, cfa - ARCH_WORD_SIZE, reader);
    registers_set(registers, ARCH_SP, cfa);
    return !reader->missed;
}

static bool find_cfa(const struct registers *registers, const struct cfi_row *row, struct stack_reader *reader,
                     uint64_t *cfa)
{
    if (row->cfa_expression.size > 0)
        return expression_evaluate(row->cfa_expression, registers, reader, NULL, cfa);
    *cfa = registers->values[row->cfa_register] + (uint64_t)row->cfa_offset;
    return registers_have(registers, (enum arch_register)row->cfa_register);
}

/* The value or the address that a rule gives. */
static bool evaluate_rule(const struct cfi_rule *rule, const struct registers *callee, uint64_t cfa,
                          struct stack_reader *reader, uint64_t *result)
{
    switch (rule->kind) {
    case CFI_AT_OFFSET:
    case CFI_IS_OFFSET:
        *result = cfa + (uint64_t)rule->offset;
        return true;
    case CFI_IN_REGISTER:
        if ((uint64_t)rule->offset >= ARCH_REGISTER_COUNT)
            return false;
        *result = callee->values[rule->offset];
        return registers_have(callee, (enum arch_register)rule->offset);
    case CFI_AT_EXPRESSION:
    case CFI_IS_EXPRESSION:
        return expression_evaluate((struct bytes){rule->expression, rule->expression_size}, callee, reader, &cfa,
                                   result);
    default:
        return false;
    }
}

/* gcc describes a realigned frame's saved registers relative to the frame pointer, and leaves those rules standing in
 * the epilogue after all of them, the frame pointer last, have been popped. */
static bool is_outdated(const struct walk *walk, const struct cfi_row *row, enum arch_register which)
{
    return !walk->in_call && row->registers[which].kind == CFI_AT_EXPRESSION && row->cfa_expression.size == 0 &&
           row->cfa_register != ARCH_FP && row->registers[ARCH_FP].kind == CFI_AT_EXPRESSION &&
           ARCH_PRESERVED_MASK >> which & 1;
}

bool restore_by_row(struct walk *walk, const struct cfi_row *row, struct stack_reader *reader)
{
    const struct registers callee = walk->registers;
    uint64_t cfa;
    if (!find_cfa(&callee, row, reader, &cfa))
        return false;
    walk->registers.known &= ARCH_PRESERVED_MASK;
    registers_set(&walk->registers, ARCH_SP, cfa);
    for (enum arch_register which = 0; which < ARCH_REGISTER_COUNT; which++) {
        const struct cfi_rule *rule = &row->registers[which];
        uint64_t result;
        if (rule->kind == CFI_SAME)
            continue;
        if (!evaluate_rule(rule, &callee, cfa, reader, &result))
            walk->registers.known &= ~(1U << which);
        else if (rule->kind != CFI_AT_OFFSET && rule->kind != CFI_AT_EXPRESSION)
            registers_set(&walk->registers, which, result);
        else if (is_outdated(walk, row, which) && result - callee.values[ARCH_SP] >= cfa - callee.values[ARCH_SP])
            walk->doubtful |= 1U << which;
        else
            load_saved_register(walk, which, result, callee.values[ARCH_SP], reader);
    }
    return !reader->missed && registers_have(&walk->registers, ARCH_PC) && registers_have(&walk->registers, ARCH_SP);
}

bool restore_from_signal_frame(struct walk *walk, struct stack_reader *reader)
{
    uint64_t sp = walk->registers.values[ARCH_SP];
    for (enum arch_register which = 0; which < ARCH_REGISTER_COUNT; which++)
        load_register(walk, which, sp + idiom_signal_frame_offset(which), reader);
    return !reader->missed;
}
