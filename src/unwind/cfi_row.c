#include "unwind/cfi_row.h"

enum cfa_opcode {
    CFA_NOP,
    CFA_SET_LOC,
    CFA_ADVANCE_LOC1,
    CFA_ADVANCE_LOC2,
    CFA_ADVANCE_LOC4,
    CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED,
    CFA_UNDEFINED,
    CFA_SAME_VALUE,
    CFA_REGISTER,
    CFA_REMEMBER_STATE,
    CFA_RESTORE_STATE,
    CFA_DEF_CFA,
    CFA_DEF_CFA_REGISTER,
    CFA_DEF_CFA_OFFSET,
    CFA_DEF_CFA_EXPRESSION,
    CFA_EXPRESSION,
    CFA_OFFSET_EXTENDED_SF,
    CFA_DEF_CFA_SF,
    CFA_DEF_CFA_OFFSET_SF,
    CFA_VAL_OFFSET,
    CFA_VAL_OFFSET_SF,
    CFA_VAL_EXPRESSION,
    CFA_GNU_ARGS_SIZE = 0x2e,
    CFA_GNU_NEGATIVE_OFFSET_EXTENDED,

    /* These carry an operand in their low bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_OPERAND_MASK = 0x3f,
};

/* Compilers nest one deep. The rows live on the stack, which may be a small one of the target's. */
enum { MAX_REMEMBERED = 4 };

struct machine {
    const struct cie *cie;
    struct cursor program;
    uint64_t program_address;
    uint64_t location;
    struct cfi_row *row;
    struct cfi_row initial;
    struct cfi_row remembered[MAX_REMEMBERED];
    size_t remembered_count;
};

static int64_t scaled(const struct machine *machine, uint64_t factor)
{
    return (int64_t)(factor * (uint64_t)machine->cie->data_alignment);
}

static int64_t read_offset(struct machine *machine, bool is_signed)
{
    struct cursor *program = &machine->program;
    return scaled(machine, is_signed ? (uint64_t)cursor_signed_varint(program) : cursor_varint(program));
}

static struct bytes read_block(struct machine *machine)
{
    return cursor_bytes(&machine->program, cursor_varint(&machine->program));
}

static struct cfi_rule initial_rule(const struct machine *machine, uint64_t column)
{
    return column < ARCH_REGISTER_COUNT ? machine->initial.registers[column] : (struct cfi_rule){CFI_SAME};
}

/* Reads what follows the column in an instruction that sets a register's rule. */
static struct cfi_rule read_rule(struct machine *machine, uint8_t opcode, uint64_t column)
{
    switch (opcode) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        return (struct cfi_rule){CFI_AT_OFFSET, .offset = read_offset(machine, opcode == CFA_OFFSET_EXTENDED_SF)};
    case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
        return (struct cfi_rule){CFI_AT_OFFSET, .offset = scaled(machine, 0 - cursor_varint(&machine->program))};
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        return (struct cfi_rule){CFI_IS_OFFSET, .offset = read_offset(machine, opcode == CFA_VAL_OFFSET_SF)};
    case CFA_RESTORE_EXTENDED:
        return initial_rule(machine, column);
    case CFA_UNDEFINED:
        return (struct cfi_rule){CFI_UNDEFINED};
    case CFA_SAME_VALUE:
        return (struct cfi_rule){CFI_SAME};
    case CFA_REGISTER:
        return (struct cfi_rule){CFI_IN_REGISTER, .offset = (int64_t)cursor_varint(&machine->program)};
    case CFA_EXPRESSION:
    case CFA_VAL_EXPRESSION: {
        struct bytes block = read_block(machine);
        return (struct cfi_rule){opcode == CFA_EXPRESSION ? CFI_AT_EXPRESSION : CFI_IS_EXPRESSION, (uint32_t)block.size,
                                 .expression = block.data};
    }
    default:
        cursor_fail(&machine->program);
        return (struct cfi_rule){CFI_UNDEFINED};
    }
}

static void set_rule(struct machine *machine, uint8_t opcode, uint64_t column)
{
    struct cfi_rule rule = read_rule(machine, opcode, column);
    if (column < ARCH_REGISTER_COUNT) /* the rest are vector registers */
        machine->row->registers[column] = rule;
}

static void set_cfa(struct machine *machine, uint8_t opcode)
{
    struct cfi_row *row = machine->row;
    if (opcode == CFA_DEF_CFA || opcode == CFA_DEF_CFA_SF || opcode == CFA_DEF_CFA_REGISTER) {
        row->cfa_register = cursor_varint(&machine->program);
        row->cfa_expression = (struct bytes){0};
    }
    if (opcode == CFA_DEF_CFA || opcode == CFA_DEF_CFA_OFFSET)
        row->cfa_offset = (int64_t)cursor_varint(&machine->program);
    else if (opcode == CFA_DEF_CFA_SF || opcode == CFA_DEF_CFA_OFFSET_SF)
        row->cfa_offset = read_offset(machine, true);
    else if (opcode == CFA_DEF_CFA_EXPRESSION)
        row->cfa_expression = read_block(machine);
}

static void execute_extended(struct machine *machine, uint8_t opcode)
{
    struct cursor *program = &machine->program;
    const struct cie *cie = machine->cie;
    switch (opcode) {
    case CFA_NOP:
        break;
    case CFA_SET_LOC:
        machine->location =
            cfi_read_pointer(program, machine->program_address, cie->pointer_encoding, cie->address_size);
        break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        machine->location += cursor_unsigned(program, (size_t)1 << (opcode - CFA_ADVANCE_LOC1)) * cie->code_alignment;
        break;
    case CFA_REMEMBER_STATE:
        if (machine->remembered_count < MAX_REMEMBERED)
            machine->remembered[machine->remembered_count++] = *machine->row;
        else
            cursor_fail(program);
        break;
    case CFA_RESTORE_STATE:
        if (machine->remembered_count > 0)
            *machine->row = machine->remembered[--machine->remembered_count];
        else
            cursor_fail(program);
        break;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_REGISTER:
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_OFFSET_SF:
    case CFA_DEF_CFA_EXPRESSION:
        set_cfa(machine, opcode);
        break;
    case CFA_GNU_ARGS_SIZE:
        cursor_varint(program);
        break;
    default:
        set_rule(machine, opcode, cursor_varint(program));
    }
}

static bool run(struct machine *machine, struct bytes program, uint64_t address)
{
    machine->program = cursor_over(program);
    while (cursor_left(&machine->program) > 0 && machine->location <= address) {
        uint8_t opcode = cursor_u8(&machine->program);
        uint8_t operand = opcode & CFA_OPERAND_MASK;
        if (opcode >= CFA_RESTORE)
            set_rule(machine, CFA_RESTORE_EXTENDED, operand);
        else if (opcode >= CFA_OFFSET)
            set_rule(machine, CFA_OFFSET_EXTENDED, operand);
        else if (opcode >= CFA_ADVANCE_LOC)
            machine->location += operand * machine->cie->code_alignment;
        else
            execute_extended(machine, opcode);
    }
    return !machine->program.failed;
}

bool cfi_row_at(const struct fde *fde, struct link_address address, struct cfi_row *row)
{
    if (fde->cie.return_column != ARCH_PC || fde->cie.address_size != ARCH_WORD_SIZE)
        return false;
    *row = (struct cfi_row){.cfa_register = ARCH_NO_REGISTER};
    struct machine machine; /* not cleared, as the remembered rows are large */
    machine.cie = &fde->cie;
    machine.program_address = fde->program.address;
    machine.location = fde->start;
    machine.row = row;
    machine.initial = *row;
    machine.remembered_count = 0;
    if (!run(&machine, fde->cie.program, address.value))
        return false;
    machine.initial = *row;
    return run(&machine, fde->program.bytes, address.value) &&
           (row->cfa_expression.size > 0 || row->cfa_register < ARCH_REGISTER_COUNT);
}
