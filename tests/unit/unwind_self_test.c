/* Walks this process's own stacks, and compares them with what the C library's backtrace() finds. */
#include <alloca.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

#include "arch/idioms.h"
#include "unwind_process.h"

#define OPAQUE __attribute__((noinline))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

enum { PAGE = 4096, LARGE_WINDOW = 64 * PAGE, SMALL_WINDOW = 512 };

static struct process process;
static struct run_address found[MAX_FRAMES];
static void *expected[MAX_FRAMES];
static uint8_t copy[LARGE_WINDOW];
static size_t checks;

static struct registers registers_of(const ucontext_t *context)
{
    struct registers registers = {0};
    for (enum arch_register which = 0; which < ARCH_REGISTER_COUNT; which++) {
        uint64_t value;
        memcpy(&value, (const char *)context + idiom_signal_frame_offset(which), sizeof value);
        registers_set(&registers, which, value);
    }
    return registers;
}

/* The kernel copies up to the end of the mapping, where a plain read would fault. */
static struct stack_window window_at(uint64_t start, size_t size, bool stale)
{
    struct iovec local = {copy, size};
    struct iovec remote = {(void *)start, size}; // NOLINT(performance-no-int-to-ptr)
    ssize_t copied = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
    return (struct stack_window){start, {copy, (size_t)MAX(copied, 0)}, stale};
}

static size_t walk_whole(const struct registers *registers, size_t window_size, bool stale)
{
    struct frame_list frames = {found, 0, 1};
    struct walk walk;
    walk_init(&walk, registers);
    struct stack_window window = window_at(registers->values[ARCH_SP], window_size, stale);
    for (;;) {
        enum walk_end end = walk_frames(&process.unwinder, &walk, &window, &frames);
        if (end == WALK_COMPLETE)
            return frames.count;
        assert_int_not_equal(end, WALK_STUCK);
        if (end == WALK_FULL) {
            frames.capacity += 7;
            assert_true(frames.capacity <= MAX_FRAMES);
        } else {
            assert_int_not_equal(walk.wanted, window.start);
            window = window_at(walk.wanted, window_size, stale);
        }
    }
}

/* The two walks start at different places, and backtrace() does not step back from a return address. */
static void assert_matches(size_t count, size_t expected_count)
{
    assert_in_range(expected_count, count, count + 1); /* a sanitizer adds a frame of its own */
    for (size_t i = 1; i < count; i++)
        assert_in_range((uint64_t)expected[expected_count - i] - found[count - i].value, 0, 1);
}

OPAQUE static void check_stack(void)
{
    ucontext_t context;
    getcontext(&context);
    size_t expected_count = (size_t)backtrace(expected, MAX_FRAMES);
    struct registers registers = registers_of(&context);
    for (int stale = 0; stale < 2; stale++) {
        assert_matches(walk_whole(&registers, LARGE_WINDOW, stale), expected_count);
        assert_matches(walk_whole(&registers, SMALL_WINDOW, stale), expected_count);
    }
    registers.known = 1U << ARCH_PC | 1U << ARCH_SP;
    assert_matches(walk_whole(&registers, LARGE_WINDOW, false), expected_count);
    process.unwinder.frame_pointer_offset = NULL;
    assert_matches(walk_whole(&registers, LARGE_WINDOW, false), expected_count);
    process.unwinder.frame_pointer_offset = prologue_frame_pointer_offset;
    checks++;
}

OPAQUE static void recurse(int depth) // NOLINT(misc-no-recursion)
{
    if (depth > 0)
        recurse(depth - 1);
    else
        check_stack();
    KEEP(depth);
}

static void deep_recursion(void **state)
{
    recurse(5000);
}

OPAQUE static void realigned(size_t size)
{
    _Alignas(128) char aligned[128];
    KEEP(aligned);
    KEEP(alloca(size));
    check_stack();
}

static void alloca_and_realignment(void **state)
{
    volatile size_t size = 100000;
    realigned(size);
}

static int compare_and_check(const void *a, const void *b)
{
    check_stack();
    return 0;
}

static void a_callback_from_the_library(void **state)
{
    int numbers[2] = {0};
    qsort(numbers, 2, sizeof *numbers, compare_and_check);
}

static void handle(int signal)
{
    check_stack();
}

static void raise_with_flags(int flags)
{
    size_t before = checks;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = flags}, NULL);
    assert_int_equal(raise(SIGUSR1), 0);
    assert_int_equal(checks, before + 1);
}

static void a_signal_handler(void **state)
{
    raise_with_flags(0);
}

static void an_alternate_stack_above_or_below(void **state)
{
    static char below[LARGE_WINDOW];
    char above[LARGE_WINDOW];
    stack_t old;
    sigaltstack(&(stack_t){.ss_sp = below, .ss_size = sizeof below}, &old);
    raise_with_flags(SA_ONSTACK);
    sigaltstack(&(stack_t){.ss_sp = above, .ss_size = sizeof above}, NULL);
    raise_with_flags(SA_ONSTACK);
    sigaltstack(&old, NULL);
}

static void *run_thread(void *argument)
{
    recurse(3);
    return NULL;
}

static void a_thread(void **state)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run_thread, NULL), 0);
    pthread_join(thread, NULL);
}

/* As OpenSSL's SHA-512 does, the first keeps the way to its caller in the red zone, which no copy of the stack holds.
 * The FDE of the second says nothing of its pushes, as in GMP. Each stops at a breakpoint. */
void keep_frame_in_red_zone(void);
void push_unannounced(void);
void stop_plainly(void);
__asm__(".pushsection .text\n"
        "keep_frame_in_red_zone: .cfi_startproc\n"
        "mov %rsp, %rax; sub $600, %rsp; and $-64, %rsp; mov %rax, -8(%rsp)\n"
        ".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8\n" /* CFA = *(rsp - 8) + 8 */
        "int3; mov -8(%rsp), %rsp; ret; .cfi_endproc\n"
        "push_unannounced: .cfi_startproc\n"
        "push $0; push $0; int3; add $16, %rsp; ret; .cfi_endproc\n"
        "stop_plainly: .cfi_startproc; int3; ret; .cfi_endproc\n"
        ".popsection");

static volatile size_t frames_at_breakpoint;

static void handle_breakpoint(int signal, siginfo_t *info, void *context)
{
    struct registers registers = registers_of(context);
    frames_at_breakpoint = walk_whole(&registers, LARGE_WINDOW, false);
}

static void assembly_whose_cfi_is_of_no_use(void **state)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = handle_breakpoint, .sa_flags = SA_SIGINFO}, NULL);
    stop_plainly();
    size_t depth = frames_at_breakpoint;
    keep_frame_in_red_zone();
    assert_int_equal(frames_at_breakpoint, depth);
    push_unannounced();
    assert_int_equal(frames_at_breakpoint, depth);
}

static size_t coroutine_frames;

static void run_coroutine(void)
{
    ucontext_t context;
    getcontext(&context);
    struct registers registers = registers_of(&context);
    coroutine_frames = walk_whole(&registers, LARGE_WINDOW, true);
}

static void a_coroutine_ends_at_its_base(void **state)
{
    static char stack[LARGE_WINDOW];
    static volatile bool has_run;
    ucontext_t home;
    ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &home;
    makecontext(&coroutine, run_coroutine, 0);
    getcontext(&home);
    if (!has_run) {
        has_run = true;
        setcontext(&coroutine);
    }
    assert_int_equal(coroutine_frames, 2);
}

static void damaged_stacks_end_the_walk(void **state)
{
    ucontext_t context;
    getcontext(&context);
    uint64_t seed = 1;
    size_t stuck = 0;
    for (int round = 0; round < 3000; round++) {
        struct registers registers = registers_of(&context);
        struct stack_window window = window_at(registers.values[ARCH_SP], PAGE, round % 2);
        for (int i = 0; i < 100; i++) {
            const struct code_region *region = &process.regions[next_random(&seed) % process.count];
            uint64_t choices[] = {next_random_of_any_width(&seed), window.start + next_random(&seed) % PAGE / 8 * 8,
                                  region->start + next_random(&seed) % (region->end - region->start)};
            memcpy(copy + next_random(&seed) % PAGE / 8 * 8, &choices[i % 3], 8);
            if (round % 3 == 0)
                registers.values[ARCH_PC] = choices[2];
        }
        registers.known &= round % 5 ? UINT32_MAX : ~(1U << ARCH_FP);
        struct frame_list frames = {found, 0, MAX_FRAMES};
        struct walk walk;
        walk_init(&walk, &registers);
        enum walk_end end = walk_frames(&process.unwinder, &walk, &window, &frames);
        assert_int_not_equal(end, WALK_FULL);
        stuck += end == WALK_STUCK;
    }
    assert_true(stuck > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deep_recursion),
        cmocka_unit_test(alloca_and_realignment),
        cmocka_unit_test(a_callback_from_the_library),
        cmocka_unit_test(a_signal_handler),
        cmocka_unit_test(an_alternate_stack_above_or_below),
        cmocka_unit_test(a_thread),
        cmocka_unit_test(assembly_whose_cfi_is_of_no_use),
        cmocka_unit_test(a_coroutine_ends_at_its_base),
        cmocka_unit_test(damaged_stacks_end_the_walk),
    };
    process_init(&process);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    process_deinit(&process);
    return failures;
}
