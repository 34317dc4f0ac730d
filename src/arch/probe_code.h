/* The machine code between a probed function and the agent: preludes, which trampolines start with, and return stubs.
 *
 * To see a function return, its prelude jumps to a stub, which drops the return address and calls the function's body
 * in its place. Afterwards the stub pushes the address back, tells the agent, and returns. Calls and returns stay
 * paired, so the processor predicts them. A stub serves one call site, so it needs no memory of the thread or of its
 * stack, and exceptions, longjmp, coroutines and fork cannot confuse it. Nothing here changes a register but the flags.
 */
#pragma once

#include <stddef.h>

#include "arch/registers.h"

/* The stack that a routine of the agent is called with. */
struct probe_frame {
    uint64_t resume;
    /* What the prelude was given; at a return, the function's result. A routine that diverts puts the address to go to
     * here: a stub, or probe_frame_body. */
    uint64_t operand;
    uint64_t return_address; /* this is the call's slot */
};

/* What a routine that is made by ARCH_DEFINE_ROUTINE gets. */
struct probe_registers {
    uint64_t arguments[6];
    uint64_t others[3];
    uint64_t frame_pointer;
    struct probe_frame frame;
};

static inline uint64_t probe_seventh_argument(const struct probe_registers *registers)
{
    return *(const uint64_t *)(registers + 1);
}

/* A routine with no arguments that saves only the registers which it uses, and must call nothing. */
#define ARCH_LEAN_ROUTINE __attribute__((no_caller_saved_registers, aligned(64)))
#define ARCH_OWN_PROBE_FRAME() ((volatile struct probe_frame *)((uint64_t *)__builtin_dwarf_cfa() - 1))

/* Defines a routine that passes a struct probe_registers to an ordinary function. */
#define ARCH_PUSH(reg) "push %" #reg "\n.cfi_adjust_cfa_offset 8\n"
#define ARCH_POP(reg) "pop %" #reg "\n.cfi_adjust_cfa_offset -8\n"
/* clang-format off */
#define ARCH_DEFINE_ROUTINE(name, function)                                                                      \
    __asm__(".pushsection .text\n.globl " #name "\n.hidden " #name "\n.type " #name ", @function\n" #name ":\n"  \
            ".cfi_startproc\n" ARCH_PUSH(rbp) \
            ARCH_PUSH(rax) ARCH_PUSH(r10) ARCH_PUSH(r11) ARCH_PUSH(r9) ARCH_PUSH(r8)          \
            ARCH_PUSH(rcx) ARCH_PUSH(rdx) ARCH_PUSH(rsi) ARCH_PUSH(rdi) "mov %rsp, %rdi\ncall " #function "\n"   \
            ARCH_POP(rdi) ARCH_POP(rsi) ARCH_POP(rdx) ARCH_POP(rcx) ARCH_POP(r8) ARCH_POP(r9) ARCH_POP(r11)      \
            ARCH_POP(r10) ARCH_POP(rax) ARCH_POP(rbp) \
            "ret\n.cfi_endproc\n.size " #name ", . - " #name "\n.popsection")
/* Defines a routine for a prelude that diverts. It asks `filter`, a lean routine that takes the probed function's own
 * arguments, and goes on to that function's body if the answer is true, and to the routine `otherwise` if not. */
#define ARCH_DEFINE_FILTERED_ROUTINE(name, filter, otherwise)                                                    \
    __asm__(".pushsection .text\n.globl " #name "\n.hidden " #name "\n.type " #name ", @function\n" #name ":\n"  \
            ".cfi_startproc\n" ARCH_PUSH(rax) "call " #filter "\ntest %al, %al\nmov 8(%rsp), %rax\n"             \
            "jz 1f\nadd $9, %rax\nmov %rax, 16(%rsp)\n.cfi_remember_state\n" ARCH_POP(rax) "ret\n"               \
            "1: .cfi_restore_state\n" ARCH_POP(rax) "jmp " #otherwise "\n"                                       \
            ".cfi_endproc\n.size " #name ", . - " #name "\n.popsection")
/* clang-format on */
#define ARCH_FILTERED_PROBE_FRAME() ((volatile struct probe_frame *)((uint64_t *)__builtin_dwarf_cfa() + 1))
/* How a lean routine calls such a one. It must be compiled without a red zone. */
#define ARCH_CALL_ROUTINE(name, operand) \
    __asm__ volatile("push %0\ncall " #name "\nadd $8, %%rsp" : : "r"(operand) : "memory", "cc")

enum prelude_kind {
    PRELUDE_CALL,    /* calls the routine, and goes on */
    PRELUDE_DIVERT,  /* calls the routine, and goes where that says */
    PRELUDE_REPLACE, /* jumps to the routine, with the address of what follows as a third argument */
};

enum { PRELUDE_CALL_END = 11, PRELUDE_DIVERT_SIZE = 20 };
_Static_assert(PRELUDE_DIVERT_SIZE - PRELUDE_CALL_END == 9, "as ARCH_DEFINE_FILTERED_ROUTINE has it");

static inline uint64_t probe_frame_body(const volatile struct probe_frame *frame)
{
    return frame->resume + PRELUDE_DIVERT_SIZE - PRELUDE_CALL_END;
}

/* Whether the function has a probe too, whose prelude starts with a push of its operand. */
static inline bool probe_frame_has_next_prelude(const volatile struct probe_frame *frame)
{
    return *(const uint8_t *)probe_frame_body(frame) == 0x68;
}

size_t prelude_size(enum prelude_kind kind);
/* `routine` is the address of a word that holds the routine's. */
void prelude_write(enum prelude_kind kind, uint32_t operand, uint64_t routine, uint64_t address, uint8_t *code);
/* How many bytes lie on top of the return address at an offset in a prelude. */
uint32_t prelude_pushed(enum prelude_kind kind, uint32_t offset);

/* Each returns its end. */
uint8_t *direct_call_write(uint8_t *code, const uint8_t *target);
uint8_t *direct_jump_write(uint8_t *code, const uint8_t *target);

/* A pool starts with the code that all of its stubs end in. */
enum { STUB_SIZE = 21, STUB_CALL_END = 10, POOL_EXIT_SIZE = 32, POOL_EXIT_CALL_END = 7, POOL_FRAMES_SIZE = 256 };

static inline uint64_t stub_address(uint64_t pool, uint64_t index)
{
    return pool + POOL_EXIT_SIZE + index * STUB_SIZE;
}

/* Whether the stack holds the real return address at an offset in a stub. */
static inline bool stub_holds_return_address(uint64_t offset)
{
    return offset == 0 || offset > STUB_CALL_END;
}

/* `data` has two words for each stub: the body to call, and the address to return to. */
void stub_pool_write(uint8_t *pool, uint64_t count, uint64_t data, uint64_t exit_routine);
/* An .eh_frame_hdr and an .eh_frame, by which a program's own unwinder gets through the stubs. */
void stub_pool_describe(uint8_t frames[POOL_FRAMES_SIZE], uint64_t pool, uint64_t count, uint64_t data,
                        uint64_t personality);

/* What arch_thread_pointer gives, but safe in a thread that has none. Not every machine allows it. */
static inline uint64_t arch_thread_base(void)
{
    uint64_t base;
    __asm__ volatile("rdfsbase %0" : "=r"(base));
    return base;
}

static inline void arch_call_on_stack(void (*function)(void *argument), void *argument, void *stack_top)
{
    __asm__ volatile("mov %%rsp, %%rbx\nmov %2, %%rsp\ncall *%1\nmov %%rbx, %%rsp"
                     : "+D"(argument), "+a"(function), "+d"(stack_top)
                     :
                     : "rbx", "rcx", "rsi", "r8", "r9", "r10", "r11", "memory", "cc");
}

enum { ARCH_HWCAP2_THREAD_BASE = 2, ARCH_RETURN_OPCODE = 0xc3 };

/* These two are one step for a signal handler, but not for another thread. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static inline uint64_t arch_local_fetch_add(uint64_t *word, uint64_t amount)
{
    __asm__ volatile("xadd %0, %1" : "+r"(amount), "+m"(*word) : : "cc");
    return amount;
}

static inline void arch_local_add(void *word, int64_t amount)
{
    __asm__ volatile("addq %1, %0" : "+m"(*(int64_t *)word) : "er"(amount) : "cc");
}

/* The stack pointer that a longjmp goes back to. glibc scrambles it, and musl does not. */
static inline uint64_t arch_jump_buffer_stack(const uint64_t *buffer, uint64_t current)
{
    uint64_t guard;
    __asm__("movq %%fs:0x30, %0" : "=r"(guard));
    uint64_t word = buffer[6];
    return word - current < UINT32_MAX ? word : (word >> 17 | word << 47) ^ guard;
}
