/* Stacks of a blocked process, of which the kernel tells only the stack pointer and the pc. */
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "unwind_builder.h"

enum { COPY_SIZE = 8192, MAX_CALLERS = 500, WAITS = 28, DOUBTFUL_WAITS = 18 };

struct target {
    pid_t pid;
    int input;
    FILE *output;
};

static struct target start(char *path)
{
    int input[2];
    int output[2];
    assert_int_equal(pipe2(input, O_CLOEXEC), 0);
    assert_int_equal(pipe2(output, O_CLOEXEC), 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    struct target target = {.input = input[1], .output = fdopen(output[0], "r")};
    assert_int_equal(posix_spawn(&target.pid, path, &actions, NULL, (char *[]){path, NULL}, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(input[0]);
    close(output[1]);
    return target;
}

/* The line has the call's number, its six arguments, the stack pointer and the pc. */
static struct registers wait_until_blocked(pid_t pid)
{
    char line[256];
    for (rig_read(pid, "syscall", line, sizeof line); strncmp(line, "0 0x0 ", 6) != 0;
         rig_read(pid, "syscall", line, sizeof line))
        usleep(200);
    char *rest = line;
    for (int i = 0; i < 7; i++)
        rest = strchr(rest, ' ') + 1;
    struct registers registers = {0};
    registers_set(&registers, ARCH_SP, strtoull(rest, &rest, 16));
    registers_set(&registers, ARCH_PC, strtoull(rest, &rest, 16));
    return registers;
}

/* Leaves the stack in the history, if it is whole. */
static void build_stack(struct rig *rig, pid_t pid)
{
    static uint8_t copy[COPY_SIZE];
    struct stack_sample sample = {pid, 1, wait_until_blocked(pid), .space = &rig->space, .history = &rig->history};
    uint64_t sp = sample.registers.values[ARCH_SP];
    sample.copy = (struct stack_window){sp, {copy, process_read_memory(pid, sp, copy, sizeof copy)}};
    rig->history.frames.count = 0;
    stack_builder_build(&rig->builder, &sample);
}

/* Ours has read() on top, and another place in the function that calls it. */
static void assert_stack_is(const struct rig *rig, const uint64_t *callers, size_t count)
{
    assert_int_equal(rig->history.frames.count, count + 1);
    for (size_t i = 1; i < count; i++)
        assert_in_range(callers[i] - rig->history.frames.items[count - 1 - i].address.value, 0, 1);
}

static void stacks_agree_with_backtrace(void **state)
{
    struct target target = start(*state);
    struct rig rig;
    size_t waits = 0;
    for (size_t count; fread(&count, sizeof count, 1, target.output) == 1; waits++) {
        uint64_t callers[MAX_CALLERS] = {0};
        assert_int_equal(fread(callers, sizeof *callers, MIN(count, MAX_CALLERS), target.output), count);
        if (waits == 0)
            rig_init(&rig, target.pid);
        build_stack(&rig, target.pid);
        if (waits >= DOUBTFUL_WAITS || rig.history.frames.count > 0)
            assert_stack_is(&rig, callers, count);
        assert_int_equal(write(target.input, "", 1), 1);
    }
    assert_int_equal(waits, WAITS);
    rig_deinit(&rig);
    close(target.input);
    assert_int_equal(fclose(target.output), 0);
    assert_int_equal(waitpid(target.pid, NULL, 0), target.pid);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        {"optimised code", stacks_agree_with_backtrace, .initial_state = TARGET_PREFIX "optimised"},
        {"frame pointers", stacks_agree_with_backtrace, .initial_state = TARGET_PREFIX "frame_pointers"},
        {"unoptimised code", stacks_agree_with_backtrace, .initial_state = TARGET_PREFIX "unoptimised"},
        {"a static program", stacks_agree_with_backtrace, .initial_state = TARGET_PREFIX "static"},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
