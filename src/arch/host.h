/* What code inside the target needs to know of the processor and its ABI. */
#pragma once

#include <elf.h>
#include <stddef.h>
#include <sys/ucontext.h>

#include "arch/registers.h"

#define ARCH_GLIBC_LOADER "ld-linux-x86-64.so.2"
/* The kernel's name for the clock source that arch_ticks reads. */
#define ARCH_TICKS_SOURCE "tsc"

enum {
    ARCH_ELF_MACHINE = EM_X86_64,
    ARCH_RELOCATION_RELATIVE = R_X86_64_RELATIVE,
    ARCH_PAGE_SIZE = 4096,
    ARCH_RED_ZONE = 128, /* below the stack pointer, and still the function's own */
    ARCH_FAR_JUMP_SIZE = 12,
    ARCH_BREAKPOINT_SIZE = 1, /* the pc is past it when the signal comes */
};

/* Defines a function that a signal handler can return to. Unwinders know it by its bytes, provided that no unwind
 * table covers the byte before it. */
#define ARCH_DEFINE_SIGNAL_RETURN(name)                                                                        \
    __asm__(".pushsection .text\nnop\n.globl " #name "\n.hidden " #name "\n.type " #name ", @function\n" #name \
            ":\nmovq $15, %rax\nsyscall\n"                                                                     \
            ".size " #name ", . - " #name "\n.popsection")

/* Defines and exports a function that jumps to `special` if its first argument is `value`, and otherwise to where the
 * variable `usual` points. It leaves the stack and all arguments as they are. */
#define ARCH_DEFINE_DIVERSION(name, value, special, usual)                                                       \
    __asm__(".pushsection .text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n.cfi_startproc\n"     \
            "endbr64\ncmpl $" ARCH_QUOTE(value) ", %edi\nje " #special "\njmp *" #usual "(%rip)\n.cfi_endproc\n" \
                                                ".size " #name ", . - " #name "\n.popsection")
#define ARCH_QUOTE(value) #value

static inline uint64_t arch_whole_pages(uint64_t size)
{
    return (size + ARCH_PAGE_SIZE - 1) & -(uint64_t)ARCH_PAGE_SIZE;
}

/* For a loop that waits without the kernel. */
static inline void arch_relax(void)
{
    __asm__ volatile("pause" ::: "memory");
}

static inline uint64_t arch_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

/* Differs between the live threads of a C library. */
static inline uint64_t arch_thread_pointer(void)
{
    uint64_t pointer;
    /* Volatile, or it would be read ahead of the check that the thread has one. */
    __asm__ volatile("movq %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

static inline void arch_copy_bytes(void *to, const void *from, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static inline void arch_fill_bytes(void *to, uint8_t byte, size_t size)
{
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(byte) : "memory");
}

/* A jump for the first bytes of a function. It keeps the arguments. */
static inline void arch_encode_far_jump(uint8_t code[ARCH_FAR_JUMP_SIZE], uint64_t target)
{
    /* movabs $target, %rax; jmp *%rax */
    __builtin_memcpy(code, "\x48\xb8........\xff\xe0", ARCH_FAR_JUMP_SIZE); /* NOLINT(bugprone-not-null-*) */
    __builtin_memcpy(code + 2, &target, sizeof target);
}

static inline void arch_context_registers(const ucontext_t *context, uint64_t values[ARCH_REGISTER_COUNT])
{
    static const uint8_t PLACES[ARCH_REGISTER_COUNT] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                        REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                        REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (int i = 0; i < ARCH_REGISTER_COUNT; i++)
        values[i] = (uint64_t)context->uc_mcontext.gregs[PLACES[i]];
}

static inline uint64_t *arch_context_pc(ucontext_t *context)
{
    return (uint64_t *)&context->uc_mcontext.gregs[REG_RIP];
}

/* When two signals come at once, the second interrupts the first one's handler before it has begun. This gives the
 * place where the thread has really been. */
static inline const ucontext_t *arch_context_before_signals(const ucontext_t *context)
{
    enum { KERNEL_CONTEXT_SIZE = 304 };
    for (;;) {
        const greg_t *registers = context->uc_mcontext.gregs;
        if (registers[REG_RAX] != 0 || registers[REG_RDX] != registers[REG_RSP] + ARCH_WORD_SIZE ||
            registers[REG_RSI] != registers[REG_RDX] + KERNEL_CONTEXT_SIZE || (uint64_t)registers[REG_RDI] - 1 >= 64)
            return context;
        context = (const ucontext_t *)registers[REG_RDX];
    }
}

/* Whether the thread was on its way out of a system call, which leaves the address to return to in rcx. */
static inline bool arch_context_follows_syscall(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_RCX] == context->uc_mcontext.gregs[REG_RIP];
}
