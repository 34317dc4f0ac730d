#include "arch/probe_code.h"

#include "arch/code_writer.h"

enum { PUSH_SIZE = 5, DROP_SIZE = 5, REPLACE_SIZE = 13 };

/* NOLINTBEGIN(readability-non-const-parameter): the check misses writes through a code_writer. */

size_t prelude_size(enum prelude_kind kind)
{
    return kind == PRELUDE_CALL     ? PRELUDE_CALL_END + DROP_SIZE
           : kind == PRELUDE_DIVERT ? PRELUDE_DIVERT_SIZE
                                    : REPLACE_SIZE;
}

void prelude_write(enum prelude_kind kind, uint32_t operand, uint64_t routine, uint64_t address, uint8_t *code)
{
    struct code_writer out = {code, address};
    if (kind == PRELUDE_REPLACE) {
        PUT_RELATIVE(&out, "\x48\x8d\x15", address + REPLACE_SIZE); /* lea end(%rip), %rdx */
        PUT_RELATIVE(&out, "\xff\x25", routine);                    /* jmp *routine(%rip) */
        return;
    }
    PUT(&out, "\x68"); /* push $operand */
    put(&out, operand, 4);
    PUT_RELATIVE(&out, "\xff\x15", routine); /* call *routine(%rip) */
    PUT(&out, "\x48\x8d\x64\x24\x08");       /* lea 8(%rsp), %rsp */
    if (kind == PRELUDE_DIVERT)
        PUT(&out, "\xff\x64\x24\xf8"); /* jmp *-8(%rsp), which the red zone protects from signals */
}

uint32_t prelude_pushed(enum prelude_kind kind, uint32_t offset)
{
    return kind != PRELUDE_REPLACE && offset >= PUSH_SIZE && offset <= PRELUDE_CALL_END ? ARCH_WORD_SIZE : 0;
}

uint8_t *direct_call_write(uint8_t *code, const uint8_t *target)
{
    struct code_writer out = code_writer_at(code, (uint64_t)code);
    PUT_RELATIVE(&out, "\xe8", (uint64_t)target);
    return out.at;
}

uint8_t *direct_jump_write(uint8_t *code, const uint8_t *target)
{
    struct code_writer out = {code, (uint64_t)code};
    PUT_RELATIVE(&out, "\xe9", (uint64_t)target);
    return out.at;
}

void stub_pool_write(uint8_t *pool, uint64_t count, uint64_t data, uint64_t exit_routine)
{
    uint64_t start = (uint64_t)pool;
    struct code_writer out = {pool, start};
    PUT(&out, "\x50");                                 /* push %rax */
    PUT_RELATIVE(&out, "\xff\x15", start + 16);        /* call *exit_routine(%rip) */
    PUT(&out, "\x58\xc3\xcc\xcc\xcc\xcc\xcc\xcc\xcc"); /* pop %rax; ret */
    put(&out, exit_routine, 8);
    put(&out, 0, 8);
    for (uint64_t i = 0; i < count; i++, data += 2 * ARCH_WORD_SIZE) {
        PUT(&out, "\x48\x83\xc4\x08");                         /* add $8, %rsp */
        PUT_RELATIVE(&out, "\xff\x15", data);                  /* call *body(%rip) */
        PUT_RELATIVE(&out, "\xff\x35", data + ARCH_WORD_SIZE); /* push return_address(%rip) */
        PUT_RELATIVE(&out, "\xe9", start);                     /* jmp start */
    }
}

/* Pushes the distance from the first stub to the pc: breg16 0, const8u first, minus, const1u STUB_SIZE. */
static void put_stub_position(struct code_writer *out, uint64_t first)
{
    PUT(out, "\x80\x00\x0e");
    put(out, first, 8);
    PUT(out, "\x1c\x08");
    put(out, STUB_SIZE, 1);
}

/* Unwinders tell frames apart by their CFAs, so a stub's frame must not be empty: its CFA lies one word above the
 * caller's stack pointer. */
static void put_stub_rules(struct code_writer *out, uint64_t first, uint64_t data)
{
    enum { POSITION_SIZE = 14 };
    PUT(out, "\x0f"); /* def_cfa_expression: rsp + 8, and 8 more while the stack holds the return address */
    put(out, POSITION_SIZE + 13, 1);
    put_stub_position(out, first);
    PUT(out, "\x1d\x12\x30\x29");     /* mod, dup, lit0, eq */
    PUT(out, "\x16\x3a\x2b\x21");     /* swap, lit10, gt, or: stub_holds_return_address */
    PUT(out, "\x33\x24\x77\x08\x22"); /* lit3, shl, breg7 8, plus */

    PUT(out, "\x16\x07\x02\x38\x1c"); /* val_expression rsp: CFA, lit8, minus */

    PUT(out, "\x10\x10"); /* expression rip */
    put(out, POSITION_SIZE + 13, 1);
    put_stub_position(out, first);
    PUT(out, "\x1b\x34\x24\x0e"); /* div, lit4, shl, const8u */
    put(out, data + ARCH_WORD_SIZE, 8);
    PUT(out, "\x22"); /* plus */
}

/* Pads a record with nops, and fills in its length. */
static void end_record(struct code_writer *out, struct code_writer start)
{
    while ((out->address - start.address) % ARCH_WORD_SIZE)
        put(out, 0, 1);
    put(&start, out->address - start.address - 4, 4);
}

void stub_pool_describe(uint8_t frames[POOL_FRAMES_SIZE], uint64_t pool, uint64_t count, uint64_t data,
                        uint64_t personality)
{
    enum { HEADER_SIZE = 24 };
    uint64_t header = (uint64_t)frames;
    uint64_t first = stub_address(pool, 0);
    struct code_writer out = code_writer_at(frames + HEADER_SIZE, header + HEADER_SIZE);

    struct code_writer cie = out;
    put(&out, 0, 8);
    PUT(&out, "\x01zPR\x00\x01\x78\x10"); /* version, augmentation, alignments, return column */
    PUT(&out, "\x0a\x00");                /* augmentation data: the personality routine as it is, */
    put(&out, personality, 8);
    PUT(&out, "\x1b"); /* and addresses as 4-byte distances */
    end_record(&out, cie);

    struct code_writer fde = out;
    put(&out, 0, 4);
    put(&out, out.address - cie.address, 4);
    put(&out, first - out.address, 4);
    put(&out, count * STUB_SIZE, 4);
    put(&out, 0, 1);
    put_stub_rules(&out, first, data);
    end_record(&out, fde);
    put(&out, 0, 4);

    out = (struct code_writer){frames, header};
    PUT(&out, "\x01\x1b\x03\x3b"); /* version and encodings */
    put(&out, cie.address - out.address, 4);
    put(&out, 1, 4);
    put(&out, first - header, 4);
    put(&out, fde.address - header, 4);
}

/* NOLINTEND(readability-non-const-parameter) */
