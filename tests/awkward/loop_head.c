/* The loop in count_bits branches back to the function's third byte.
   Answer: count_bits is entered 5000 times, however often it loops, and gives 0 wrong counts. */
#include <stdio.h>

#include "burn.h"

int count_bits(unsigned long nonzero);
__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ".globl count_bits\n"
        ".type count_bits, @function\n"
        "count_bits:\n"
        "    .cfi_startproc\n"
        "    xor %eax, %eax\n"
        "1:  inc %eax\n"
        "    lea -1(%rdi), %rdx\n"
        "    and %rdx, %rdi\n"
        "    jnz 1b\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size count_bits, . - count_bits\n"
        ".popsection\n");

int main(void)
{
    unsigned long x = 1;
    int wrong = 0;
    for (int i = 0; i < 5000; i++) {
        x = burn(x, 40000) | 1;
        wrong += count_bits(x) != __builtin_popcountl(x);
    }
    printf("%016lx, wrong counts: %d\n", x, wrong);
    return 0;
}
