/* Runs the program that yields a line table's rows: once to mark places in it, and then from a mark for each search. */
#include "object/line_table.h"

enum { ROWS_BETWEEN_MARKS = 32 };

struct machine {
    const struct line_program *program;
    struct cursor cursor;
    uint64_t address;
    struct line_row row;
};

enum step { STEP_NONE, STEP_ROW, STEP_SEQUENCE_END };

static enum step run_extended(struct machine *machine)
{
    struct cursor operands = cursor_over(cursor_bytes(&machine->cursor, cursor_varint(&machine->cursor)));
    uint8_t opcode = cursor_u8(&operands);
    if (opcode == DW_LNE_set_address)
        machine->address = cursor_unsigned(&operands, cursor_left(&operands));
    return opcode == DW_LNE_end_sequence ? STEP_SEQUENCE_END : STEP_NONE;
}

static enum step run_standard(struct machine *machine, uint8_t opcode)
{
    const struct line_program *program = machine->program;
    struct cursor *cursor = &machine->cursor;
    switch (opcode) {
    case DW_LNS_copy:
        return STEP_ROW;
    case DW_LNS_advance_pc:
        machine->address += cursor_varint(cursor) * program->instruction_size;
        break;
    case DW_LNS_advance_line:
        machine->row.line += (uint32_t)cursor_signed_varint(cursor);
        break;
    case DW_LNS_set_file:
        machine->row.file = (uint32_t)cursor_varint(cursor);
        break;
    case DW_LNS_const_add_pc:
        machine->address +=
            (uint64_t)(UINT8_MAX - program->opcode_base) / program->line_range * program->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        machine->address += cursor_u16(cursor);
        break;
    default:
        for (unsigned i = 0; i < program->operand_counts.data[opcode - 1]; i++)
            cursor_varint(cursor);
    }
    return STEP_NONE;
}

static enum step run_special(struct machine *machine, uint8_t opcode)
{
    const struct line_program *program = machine->program;
    int step = opcode - program->opcode_base;
    machine->address += (uint64_t)(step / program->line_range) * program->instruction_size;
    machine->row.line += (uint32_t)(program->line_base + step % program->line_range);
    return STEP_ROW;
}

/* Returns false at the end of a sequence. */
static bool next_row(struct machine *machine)
{
    enum step step = STEP_NONE;
    while (step == STEP_NONE && cursor_left(&machine->cursor)) {
        uint8_t opcode = cursor_u8(&machine->cursor);
        if (opcode >= machine->program->opcode_base)
            step = run_special(machine, opcode);
        else
            step = opcode ? run_standard(machine, opcode) : run_extended(machine);
    }
    return step == STEP_ROW;
}

static void mark_sequence(struct line_table *table, struct machine *machine, uint64_t lowest_code)
{
    machine->address = 0;
    machine->row = (struct line_row){1, 1};
    bool has_row = next_row(machine);
    /* Linkers put a discarded function at 0, or at -1, from where it wraps around. */
    uint64_t lowest = machine->address >= lowest_code ? machine->address : UINT64_MAX;
    while (has_row) {
        uint64_t start = machine->address;
        struct line_mark mark = {(uint32_t)machine->cursor.position, machine->row};
        for (int i = 0; i < ROWS_BETWEEN_MARKS && has_row; i++)
            has_row = next_row(machine);
        if (start >= lowest && machine->address > start) {
            range_index_add(&table->by_address, start, machine->address - start, (uint32_t)table->marks.count);
            vec_push(&table->marks, mark);
        }
    }
}

static void mark_program(struct line_table *table, uint64_t lowest_code)
{
    struct machine machine = {&table->program, cursor_over(table->program.code)};
    while (cursor_left(&machine.cursor))
        mark_sequence(table, &machine, lowest_code);
    range_index_sort(&table->by_address);
    table->is_marked = true;
}

bool line_table_find(struct line_table *table, uint64_t address, uint64_t lowest_code, struct line_row *row)
{
    if (!table->is_marked)
        mark_program(table, lowest_code);
    const struct range *range = range_index_find(&table->by_address, address);
    if (!range)
        return false;
    const struct line_mark *mark = &table->marks.items[range->id];
    struct machine machine = {&table->program, cursor_over(table->program.code), range->start, mark->row};
    cursor_seek(&machine.cursor, mark->position);
    /* Of several rows at one address, the last describes the instruction. */
    do
        *row = machine.row;
    while (next_row(&machine) && machine.address <= address);
    return true;
}
