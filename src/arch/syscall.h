/* System calls without libc. A failure is a negative errno value, and errno itself is never touched. */
#pragma once

#include <stdbool.h>
#include <sys/syscall.h>

struct syscall_arguments {
    long a, b, c, d, e, f;
};

static inline long arch_syscall(long number, struct syscall_arguments arguments)
{
    register long r10 __asm__("r10") = arguments.d;
    register long r8 __asm__("r8") = arguments.e;
    register long r9 __asm__("r9") = arguments.f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(arguments.a), "S"(arguments.b), "d"(arguments.c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* SYSCALL(close, fd). Pointers are cast to long by the caller. */
#define SYSCALL(name, ...) arch_syscall(SYS_##name, (struct syscall_arguments){__VA_ARGS__})

static inline bool syscall_failed(long result)
{
    return result < 0 && result > -4096;
}
