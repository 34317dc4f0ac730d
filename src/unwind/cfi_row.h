/* Runs an FDE's program up to an address, giving the row of rules that holds there. */
#pragma once

#include "arch/registers.h"
#include "unwind/fde.h"

enum cfi_rule_kind {
    CFI_SAME,          /* the caller's value is the current one */
    CFI_UNDEFINED,     /* it is lost */
    CFI_AT_OFFSET,     /* it is stored at CFA + offset */
    CFI_IS_OFFSET,     /* it is CFA + offset */
    CFI_IN_REGISTER,   /* it is in register number `offset` */
    CFI_AT_EXPRESSION, /* it is stored where the expression says */
    CFI_IS_EXPRESSION, /* it is what the expression says */
};

struct cfi_rule {
    enum cfi_rule_kind kind;
    uint32_t expression_size;
    union {
        int64_t offset;
        const uint8_t *expression;
    };
};

/* The CFA, or canonical frame address, is the caller's stack pointer before its call. */
struct cfi_row {
    struct bytes cfa_expression; /* if it is empty, the CFA is a register plus an offset */
    uint64_t cfa_register;
    int64_t cfa_offset;
    struct cfi_rule registers[ARCH_REGISTER_COUNT]; /* that of ARCH_PC gives the return address */
};

/* False if the program is damaged, or is not for this architecture. */
bool cfi_row_at(const struct fde *fde, struct link_address address, struct cfi_row *row);
