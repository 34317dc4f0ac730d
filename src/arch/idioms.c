#include "arch/idioms.h"

#include "arch/instruction.h"

static inline unsigned digit_value(char digit)
{
    return (unsigned)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
}

static bool matches_whole(struct bytes code, uint64_t position, const char *pattern)
{
    for (; *pattern; pattern += 2, position++) {
        pattern += *pattern == ' ';
        if (position >= code.size ||
            (*pattern != '?' && code.data[position] != (digit_value(pattern[0]) << 4 | digit_value(pattern[1]))))
            return false;
    }
    return true;
}

/* `pattern` is bytes in hexadecimal, in which "??" stands for any byte but the first. Spaces part the instructions.
 * Every new address is tried against these, so the first byte is compared in line. */
static inline bool matches(struct bytes code, uint64_t position, const char *pattern)
{
    return position < code.size && code.data[position] == (digit_value(pattern[0]) << 4 | digit_value(pattern[1])) &&
           matches_whole(code, position, pattern);
}

/* Whether `position` lies at most `reach` bytes after the start of the pattern. */
static inline bool matches_behind(struct bytes code, uint64_t position, unsigned reach, const char *pattern)
{
    for (unsigned back = 0; back <= reach; back++)
        if (matches(code, position - back, pattern))
            return true;
    return false;
}

bool idiom_is_signal_return(struct bytes code, uint64_t position)
{
    static const char sigreturn[] = "48c7c00f000000 0f05"; /* mov $15,%rax; syscall */
    return matches(code, position, sigreturn) || matches(code, position - 7, sigreturn);
}

unsigned idiom_signal_frame_offset(enum arch_register which)
{
    enum { MCONTEXT_OFFSET = 40 };
    static const uint8_t slots[ARCH_REGISTER_COUNT] = {
        [ARCH_R8] = 0,   [ARCH_R9] = 1,   [ARCH_R10] = 2,  [ARCH_R11] = 3,  [ARCH_R12] = 4,  [ARCH_R13] = 5,
        [ARCH_R14] = 6,  [ARCH_R15] = 7,  [ARCH_RDI] = 8,  [ARCH_RSI] = 9,  [ARCH_RBP] = 10, [ARCH_RBX] = 11,
        [ARCH_RDX] = 12, [ARCH_RAX] = 13, [ARCH_RCX] = 14, [ARCH_RSP] = 15, [ARCH_RIP] = 16,
    };
    return MCONTEXT_OFFSET + slots[which] * (unsigned)ARCH_WORD_SIZE;
}

bool idiom_is_stack_base(struct bytes code, uint64_t position)
{
    static const char start_context[] = "4889dc 488b3c24 4885ff 74"; /* mov %rbx,%rsp; mov (%rsp),%rdi; test; je */
    static const char goexit[] = "90 e8???????? 90 cc";              /* nop; call goexit1; nop; padding */
    return matches_behind(code, position, 17, start_context) || matches(code, position - 1, goexit) ||
           matches(code, position - 6, goexit);
}

bool idiom_is_stack_check(struct bytes code, uint64_t position)
{
    return matches(code, position, "493b6610"); /* cmp 16(%r14),%rsp */
}

/* Whether control runs straight from `from` to `to` and leaves the stack pointer on the same stack. */
static bool stays_on_stack(struct bytes code, uint64_t from, uint64_t to)
{
    struct instruction instruction;
    for (; from < to; from += instruction.size) {
        if (!instruction_decode(code, from, &instruction) || instruction_ends_flow(&instruction))
            return false;
        bool is_set = instruction.operation == OP_LOAD || instruction.operation == OP_ADD;
        if (is_set && instruction.reg == ARCH_SP && (instruction.operation == OP_LOAD || instruction.base != ARCH_SP))
            return false;
    }
    return from == to;
}

bool idiom_is_on_system_stack(struct bytes code, uint64_t position)
{
    enum { REACH = 64, LOAD_SIZE = 4, SCHED_SP_OFFSET = 0x38 };
    for (uint64_t end = position; end >= LOAD_SIZE && end <= code.size && position - end < REACH; end--) {
        if (code.data[end - 1] != SCHED_SP_OFFSET)
            continue;
        /* The stack pointer is loaded from g0.sched.sp, directly or by way of rbx. */
        struct instruction load;
        if (instruction_decode(code, end - LOAD_SIZE, &load) && load.operation == OP_LOAD && load.size == LOAD_SIZE &&
            load.reg == ARCH_SP && load.base != ARCH_FP)
            return stays_on_stack(code, end, position);
        if (matches(code, end - LOAD_SIZE, "488b5a38 4889dc"))
            return stays_on_stack(code, end + 3, position);
    }
    return false;
}

bool idiom_is_thread_exit(struct bytes code, uint64_t position)
{
    return matches(code, position, "bf???????? b83c000000 0f05") || /* Go */
           matches(code, position, "4889c7 b83c000000 0f05") ||     /* glibc */
           matches(code, position, "89c7 31c0 b03c 0f05");          /* musl */
}

bool idiom_is_clone_return(struct bytes code, uint64_t position)
{
    /* syscall; test %rax,%rax; jl error; je child; ret; child: xor %ebp,%ebp */
    return matches_behind(code, position - 2, 5, "0f05 4885c0 7c?? 7401 c3 31ed");
}

bool idiom_is_injected_function(struct bytes code, uint64_t position)
{
    return matches(code, position, "55 4889e5 9c 4881ec"); /* push %rbp; mov %rsp,%rbp; pushf; sub $N,%rsp */
}
