/* The time is in main > ends_in_call > never_returns > spin. The return address is the first byte of `neighbour`. */
#include <unistd.h>

#include "spin.h"

KEEP __attribute__((noreturn)) void never_returns(void)
{
    spin(300);
    _exit(0);
}

void ends_in_call(void);
__asm__(".pushsection .text\n"
        ".type ends_in_call, @function\n"
        "ends_in_call:\n"
        "    .cfi_startproc\n"
        "    sub $40, %rsp\n"
        "    .cfi_adjust_cfa_offset 40\n"
        "    call never_returns\n"
        "    .cfi_endproc\n"
        ".size ends_in_call, . - ends_in_call\n"
        ".type neighbour, @function\n"
        "neighbour:\n"
        "    .cfi_startproc\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size neighbour, . - neighbour\n"
        ".popsection\n");

int main(void)
{
    ends_in_call();
    return 1;
}
