/* Runs the program that yields a line table's rows, and searches them. */
#include "object/line_table.h"

struct machine {
    struct line_table *table;
    struct cursor cursor;
    uint64_t lowest_code;
    uint64_t sequence_start;
    uint64_t address;
    uint32_t file;
    uint32_t line;
};

static uint32_t first_row_of(const struct line_table *table, size_t sequence)
{
    return sequence ? table->sequence_ends.items[sequence - 1] : 0;
}

/* Of several rows at one address, the last describes the instruction. */
static void add_row(struct machine *machine)
{
    struct line_table *table = machine->table;
    bool is_first = table->rows.count == first_row_of(table, table->sequence_ends.count);
    if (is_first)
        machine->sequence_start = machine->address;
    struct line_row row = {(uint32_t)(machine->address - machine->sequence_start), machine->file, machine->line};
    struct line_row *last = is_first ? NULL : vec_last(&table->rows);
    if (last && last->offset == row.offset)
        *last = row;
    else if (!last || last->line != row.line || last->file != row.file)
        vec_push(&table->rows, row);
}

static void end_sequence(struct machine *machine)
{
    struct line_table *table = machine->table;
    uint32_t first = first_row_of(table, table->sequence_ends.count);
    uint64_t start = machine->sequence_start;
    if (table->rows.count > first && start >= machine->lowest_code && machine->address > start) {
        range_index_add(&table->sequences, start, machine->address - start, (uint32_t)table->sequence_ends.count);
        vec_push(&table->sequence_ends, (uint32_t)table->rows.count);
    } else {
        table->rows.count = first;
    }
    machine->address = 0;
    machine->file = machine->line = 1;
}

static void run_extended(struct machine *machine)
{
    struct cursor operands = cursor_over(cursor_bytes(&machine->cursor, cursor_varint(&machine->cursor)));
    uint8_t opcode = cursor_u8(&operands);
    if (opcode == DW_LNE_end_sequence)
        end_sequence(machine);
    else if (opcode == DW_LNE_set_address)
        machine->address = cursor_unsigned(&operands, cursor_left(&operands));
}

static void run_standard(struct machine *machine, const struct line_program *program, uint8_t opcode)
{
    struct cursor *cursor = &machine->cursor;
    switch (opcode) {
    case DW_LNS_copy:
        add_row(machine);
        break;
    case DW_LNS_advance_pc:
        machine->address += cursor_varint(cursor) * program->instruction_size;
        break;
    case DW_LNS_advance_line:
        machine->line += (uint32_t)cursor_signed_varint(cursor);
        break;
    case DW_LNS_set_file:
        machine->file = (uint32_t)cursor_varint(cursor);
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
}

static void run_program(struct line_table *table, uint64_t lowest_code)
{
    const struct line_program *program = &table->program;
    struct machine machine = {table, cursor_over(program->code), lowest_code, .file = 1, .line = 1};
    while (cursor_left(&machine.cursor)) {
        uint8_t opcode = cursor_u8(&machine.cursor);
        if (opcode >= program->opcode_base) {
            int step = opcode - program->opcode_base;
            machine.address += (uint64_t)(step / program->line_range) * program->instruction_size;
            machine.line += (uint32_t)(program->line_base + step % program->line_range);
            add_row(&machine);
        } else if (opcode) {
            run_standard(&machine, program, opcode);
        } else {
            run_extended(&machine);
        }
    }
    range_index_sort(&table->sequences);
    table->program = (struct line_program){0};
}

const struct line_row *line_table_find(struct line_table *table, uint64_t address, uint64_t lowest_code)
{
    if (table->program.code.size)
        run_program(table, lowest_code);
    const struct range *sequence = range_index_find(&table->sequences, address);
    if (!sequence)
        return NULL;
    size_t low = first_row_of(table, sequence->id);
    for (size_t high = table->sequence_ends.items[sequence->id]; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (table->rows.items[middle].offset <= address - sequence->start)
            low = middle;
        else
            high = middle;
    }
    return &table->rows.items[low];
}
