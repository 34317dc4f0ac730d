#include "unwind/expression.h"

enum expression_opcode {
    EXPR_DEREF = 0x06,
    EXPR_CONST1U = 0x08, /* then signed, and so on for 2, 4 and 8 bytes */
    EXPR_CONST8S = 0x0f,
    EXPR_CONSTU,
    EXPR_CONSTS,
    EXPR_DUP,
    EXPR_DROP,
    EXPR_OVER,
    EXPR_PICK,
    EXPR_SWAP,
    EXPR_ROT,
    EXPR_ABS = 0x19,
    EXPR_AND,
    EXPR_DIV,
    EXPR_MINUS,
    EXPR_MOD,
    EXPR_MUL,
    EXPR_NEG,
    EXPR_NOT,
    EXPR_OR,
    EXPR_PLUS,
    EXPR_PLUS_UCONST,
    EXPR_SHL,
    EXPR_SHR,
    EXPR_SHRA,
    EXPR_XOR,
    EXPR_BRA,
    EXPR_EQ,
    EXPR_GE,
    EXPR_GT,
    EXPR_LE,
    EXPR_LT,
    EXPR_NE,
    EXPR_SKIP,
    EXPR_LIT0,
    EXPR_LIT31 = 0x4f,
    EXPR_BREG0 = 0x70,
    EXPR_BREG31 = 0x8f,
    EXPR_BREGX = 0x92,
    EXPR_DEREF_SIZE = 0x94,
    EXPR_NOP = 0x96,
};

enum { MAX_DEPTH = 16, MAX_STEPS = 256 };

/* Any fault fails the cursor, which ends the run. */
struct evaluator {
    struct cursor code;
    const struct registers *registers;
    struct stack_reader *reader;
    uint64_t stack[MAX_DEPTH];
    size_t depth;
};

static uint64_t fault(struct evaluator *evaluator)
{
    cursor_fail(&evaluator->code);
    return 0;
}

static void push(struct evaluator *evaluator, uint64_t value)
{
    if (evaluator->depth < MAX_DEPTH)
        evaluator->stack[evaluator->depth++] = value;
    else
        fault(evaluator);
}

static uint64_t pop(struct evaluator *evaluator)
{
    return evaluator->depth > 0 ? evaluator->stack[--evaluator->depth] : fault(evaluator);
}

static uint64_t peek(struct evaluator *evaluator, size_t below_top)
{
    return below_top < evaluator->depth ? evaluator->stack[evaluator->depth - 1 - below_top] : fault(evaluator);
}

/* Moves the top entry down by `places`. */
static void sink(struct evaluator *evaluator, size_t places)
{
    if (places >= evaluator->depth) {
        fault(evaluator);
        return;
    }
    uint64_t *entry = &evaluator->stack[evaluator->depth - 1];
    uint64_t top = *entry;
    for (; places > 0; places--, entry--)
        entry[0] = entry[-1];
    *entry = top;
}

static uint64_t read_constant(struct evaluator *evaluator, uint8_t opcode)
{
    unsigned size = 1U << (opcode - EXPR_CONST1U) / 2;
    unsigned spare_bits = 64 - 8 * size;
    uint64_t value = cursor_unsigned(&evaluator->code, size);
    return opcode % 2 ? (uint64_t)((int64_t)(value << spare_bits) >> spare_bits) : value;
}

static uint64_t read_register_plus_offset(struct evaluator *evaluator, uint64_t number)
{
    if (number >= ARCH_REGISTER_COUNT || !registers_have(evaluator->registers, (enum arch_register)number))
        return fault(evaluator);
    return evaluator->registers->values[number] + (uint64_t)cursor_signed_varint(&evaluator->code);
}

static uint64_t dereference(struct evaluator *evaluator, size_t size)
{
    uint64_t address = pop(evaluator);
    if (evaluator->code.failed || size > sizeof address)
        return fault(evaluator);
    uint64_t value = stack_read(evaluator->reader, address, size);
    return evaluator->reader->missed ? fault(evaluator) : value;
}

static uint64_t combine(struct evaluator *evaluator, uint8_t opcode)
{
    uint64_t b = pop(evaluator);
    uint64_t a = pop(evaluator);
    switch (opcode) {
    case EXPR_AND:
        return a & b;
    case EXPR_OR:
        return a | b;
    case EXPR_XOR:
        return a ^ b;
    case EXPR_PLUS:
        return a + b;
    case EXPR_MINUS:
        return a - b;
    case EXPR_MUL:
        return a * b;
    case EXPR_DIV:
        if (b == UINT64_MAX) /* dividing the lowest number by -1 would trap */
            return 0 - a;
        return b ? (uint64_t)((int64_t)a / (int64_t)b) : fault(evaluator);
    case EXPR_MOD:
        return b ? a % b : fault(evaluator);
    case EXPR_SHL:
        return b < 64 ? a << b : 0;
    case EXPR_SHR:
        return b < 64 ? a >> b : 0;
    case EXPR_SHRA:
        return (uint64_t)((int64_t)a >> MIN(b, 63));
    case EXPR_EQ:
        return a == b;
    case EXPR_NE:
        return a != b;
    case EXPR_GE:
        return (int64_t)a >= (int64_t)b;
    case EXPR_GT:
        return (int64_t)a > (int64_t)b;
    case EXPR_LE:
        return (int64_t)a <= (int64_t)b;
    case EXPR_LT:
        return (int64_t)a < (int64_t)b;
    default:
        return fault(evaluator);
    }
}

/* The value of an operation that pushes one. */
static uint64_t compute(struct evaluator *evaluator, uint8_t opcode)
{
    struct cursor *code = &evaluator->code;
    switch (opcode) {
    case EXPR_LIT0 ... EXPR_LIT31:
        return opcode - EXPR_LIT0;
    case EXPR_CONST1U ... EXPR_CONST8S:
        return read_constant(evaluator, opcode);
    case EXPR_CONSTU:
        return cursor_varint(code);
    case EXPR_CONSTS:
        return (uint64_t)cursor_signed_varint(code);
    case EXPR_BREG0 ... EXPR_BREG31:
        return read_register_plus_offset(evaluator, opcode - EXPR_BREG0);
    case EXPR_BREGX:
        return read_register_plus_offset(evaluator, cursor_varint(code));
    case EXPR_DEREF:
        return dereference(evaluator, ARCH_WORD_SIZE);
    case EXPR_DEREF_SIZE:
        return dereference(evaluator, cursor_u8(code));
    case EXPR_DUP:
        return peek(evaluator, 0);
    case EXPR_OVER:
        return peek(evaluator, 1);
    case EXPR_PICK:
        return peek(evaluator, cursor_u8(code));
    case EXPR_ABS:
        return (int64_t)peek(evaluator, 0) < 0 ? 0 - pop(evaluator) : pop(evaluator);
    case EXPR_NEG:
        return 0 - pop(evaluator);
    case EXPR_NOT:
        return ~pop(evaluator);
    case EXPR_PLUS_UCONST:
        return pop(evaluator) + cursor_varint(code);
    default:
        return combine(evaluator, opcode);
    }
}

static void execute(struct evaluator *evaluator, uint8_t opcode)
{
    struct cursor *code = &evaluator->code;
    if (opcode == EXPR_SKIP || opcode == EXPR_BRA) {
        int16_t distance = (int16_t)cursor_u16(code);
        if (opcode == EXPR_SKIP || pop(evaluator))
            cursor_seek(code, code->position + (uint64_t)distance);
    } else if (opcode == EXPR_SWAP || opcode == EXPR_ROT) {
        sink(evaluator, opcode == EXPR_SWAP ? 1 : 2);
    } else if (opcode == EXPR_DROP) {
        pop(evaluator);
    } else if (opcode != EXPR_NOP) {
        push(evaluator, compute(evaluator, opcode));
    }
}

bool expression_evaluate(struct bytes expression, const struct registers *registers, struct stack_reader *reader,
                         const uint64_t *cfa, uint64_t *result)
{
    struct evaluator evaluator = {.code = cursor_over(expression), .registers = registers, .reader = reader};
    if (cfa)
        push(&evaluator, *cfa);
    for (unsigned steps = 0; cursor_left(&evaluator.code) > 0; steps++) {
        if (steps == MAX_STEPS)
            return false;
        execute(&evaluator, cursor_u8(&evaluator.code));
    }
    *result = pop(&evaluator);
    return !evaluator.code.failed;
}
