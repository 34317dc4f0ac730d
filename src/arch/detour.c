#include "arch/detour.h"

#include <errno.h>

#include "arch/host.h"

/* The kernel's own codes, which only a tracer sees. */
enum { RESTART_SYS = 512, RESTART_NO_INTR = 513, RESTART_NO_HANDLER = 514, RESTART_BY_BLOCK = 516 };
enum { SYSCALL_SIZE = 2, CODE_SEGMENT_64 = 0x33, FLAG_DIRECTION = 0x400 };
enum { AT_CALL = 0, AT_SYSCALL = 10 };

/* rbx points to the frame. */
/* clang-format off */
const uint8_t DETOUR_CODE[DETOUR_CODE_SIZE] = {
    0xff, 0xd0,                             /* call *%rax */
    0x48, 0x89, 0xc7,                       /* mov %rax, %rdi */
    0xb8, SYS_getpid, 0, 0, 0,              /* mov $SYS_getpid, %eax */
    0x0f, 0x05,                             /* syscall: a tracer that is alive takes over here */
    0x48, 0x89, 0xdc,                       /* mov %rbx, %rsp */
    0xb8, SYS_rt_sigprocmask, 0, 0, 0,      /* mov $SYS_rt_sigprocmask, %eax */
    0xbf, 2, 0, 0, 0,                       /* mov $SIG_SETMASK, %edi */
    0x48, 0x89, 0xe6,                       /* mov %rsp, %rsi */
    0x31, 0xd2,                             /* xor %edx, %edx */
    0x41, 0xba, 8, 0, 0, 0,                 /* mov $8, %r10d */
    0x0f, 0x05,                             /* syscall */
    0x58,                                   /* pop the mask */
    0x58, 0x59, 0x5a, 0x5b, 0x5d, 0x5e, 0x5f,       /* pop rax, rcx, rdx, rbx, rbp, rsi, rdi */
    0x41, 0x58, 0x41, 0x59, 0x41, 0x5a, 0x41, 0x5b, /* pop r8 to r11 */
    0x41, 0x5c, 0x41, 0x5d, 0x41, 0x5e, 0x41, 0x5f, /* pop r12 to r15 */
    0x9d,                                   /* popf */
    0xc2, ARCH_RED_ZONE, 0,                 /* ret $ARCH_RED_ZONE */
};
/* clang-format on */

uint64_t traced_pc(const traced_registers *registers)
{
    return registers->rip;
}

bool traced_is_native(const traced_registers *registers)
{
    return registers->cs == CODE_SEGMENT_64;
}

long traced_syscall_number(const traced_registers *registers)
{
    return (long)registers->orig_rax;
}

long traced_syscall_result(const traced_registers *registers)
{
    return (long)registers->rax;
}

bool traced_undo_interruption(traced_registers *registers)
{
    /* close has let go of the descriptor even so. */
    long number = traced_syscall_number(registers);
    if (number < 0 || number == SYS_close || traced_syscall_result(registers) != -EINTR)
        return false;
    registers->rax = (uint64_t)-RESTART_NO_HANDLER;
    return true;
}

/* What the kernel would do on the way back to user mode. */
static void restart_syscall(traced_registers *registers)
{
    long code = traced_syscall_number(registers) < 0 ? 0 : -traced_syscall_result(registers);
    if (code != RESTART_SYS && code != RESTART_NO_INTR && code != RESTART_NO_HANDLER && code != RESTART_BY_BLOCK)
        return;
    registers->rax = code == RESTART_BY_BLOCK ? SYS_restart_syscall : registers->orig_rax;
    registers->rip -= SYSCALL_SIZE;
}

uint64_t traced_next_pc(const traced_registers *registers)
{
    traced_registers next = *registers;
    restart_syscall(&next);
    return next.rip;
}

void traced_move_pc(traced_registers *registers, int64_t distance)
{
    registers->rip += (uint64_t)distance;
}

uint64_t traced_stack_pointer(const traced_registers *registers)
{
    return registers->rsp;
}

/* The flags follow, with interrupts on, and then the selectors cs, gs, fs and ss. */
bool is_saved_pc(const uint64_t words[SAVED_PC_CONTEXT])
{
    return (words[1] & ~UINT64_C(0x3ffdfd)) == 0x202 && (uint32_t)words[2] == CODE_SEGMENT_64;
}

void detour_plan(struct detour *detour, uint64_t signal_mask, struct detour_frame *frame)
{
    traced_registers r = detour->home;
    restart_syscall(&r);
    *frame = (struct detour_frame){{signal_mask, r.rax, r.rcx, r.rdx, r.rbx, r.rbp, r.rsi, r.rdi, r.r8, r.r9, r.r10,
                                    r.r11, r.r12, r.r13, r.r14, r.r15, r.eflags, r.rip}};
    detour->frame = r.rsp - ARCH_RED_ZONE - sizeof *frame;
}

static traced_registers set_out(const struct detour *detour, uint64_t offset, uint64_t rax, uint64_t stack_pointer)
{
    traced_registers registers = detour->home;
    registers.orig_rax = (uint64_t)-1;
    registers.eflags &= ~(uint64_t)FLAG_DIRECTION;
    registers.rip = detour->code + offset;
    registers.rax = rax;
    registers.rbx = detour->frame;
    registers.rsp = stack_pointer;
    return registers;
}

traced_registers detour_to_syscall(const struct detour *detour, long number, struct syscall_arguments arguments)
{
    traced_registers registers = set_out(detour, AT_SYSCALL, (uint64_t)number, detour->frame);
    registers.rdi = (uint64_t)arguments.a;
    registers.rsi = (uint64_t)arguments.b;
    registers.rdx = (uint64_t)arguments.c;
    registers.r10 = (uint64_t)arguments.d;
    registers.r8 = (uint64_t)arguments.e;
    registers.r9 = (uint64_t)arguments.f;
    return registers;
}

traced_registers detour_to_function(const struct detour *detour, uint64_t function, uint64_t stack_top, long first,
                                    long second)
{
    traced_registers registers = set_out(detour, AT_CALL, function, stack_top);
    registers.rdi = (uint64_t)first;
    registers.rsi = (uint64_t)second;
    return registers;
}

bool detour_has_arrived(const struct detour *detour, const traced_registers *registers)
{
    return registers->rip == detour->code + AT_SYSCALL + SYSCALL_SIZE;
}

long detour_function_result(const traced_registers *registers)
{
    return (long)registers->rdi;
}
