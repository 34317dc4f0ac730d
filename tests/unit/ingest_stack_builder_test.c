/* Stacks that are deeper than their copy. Each is a snapshot of this process's own, which a fake reader serves. */
#include <execinfo.h>
#include <ucontext.h>

#include "base/clock.h"
#include "unwind_builder.h"

#define OPAQUE __attribute__((noinline))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

enum { DEPTH = 2000, PAGE = 4096, COPY_SIZE = 1024, SNAPSHOT_SIZE = 1 << 20 };

struct snapshot {
    struct registers registers;
    uint8_t bytes[SNAPSHOT_SIZE];
    size_t size;
    size_t depth; /* as backtrace() counts it */
};

static struct rig rig;
static struct snapshot deep;
static struct snapshot other;       /* as deep, but through another function */
static const struct snapshot *live; /* what the thread's memory holds now, or NULL if it has gone */
static size_t reads;
static uint64_t last_read;

OPAQUE static void take(struct snapshot *snapshot)
{
    static void *callers[2 * DEPTH];
    int count = backtrace(callers, 2 * DEPTH);
    ucontext_t context;
    getcontext(&context);
    uint64_t sp = (uint64_t)context.uc_mcontext.gregs[REG_RSP];
    registers_set(&snapshot->registers, ARCH_SP, sp);
    registers_set(&snapshot->registers, ARCH_FP, (uint64_t)context.uc_mcontext.gregs[REG_RBP]);
    registers_set(&snapshot->registers, ARCH_PC, (uint64_t)context.uc_mcontext.gregs[REG_RIP]);
    snapshot->size = process_read_memory(getpid(), sp, snapshot->bytes, SNAPSHOT_SIZE);
    snapshot->depth = (size_t)count - (callers[1] != __builtin_return_address(0)); /* a sanitizer adds a frame */
}

OPAQUE static void descend(int depth) // NOLINT(misc-no-recursion)
{
    char room[64];
    if (depth > 0)
        descend(depth - 1);
    else
        take(&deep);
    KEEP(room);
}

OPAQUE static void descend_otherwise(int depth) // NOLINT(misc-no-recursion)
{
    char room[64];
    if (depth > 0)
        descend_otherwise(depth - 1);
    else
        take(&other);
    KEEP(room);
}

static size_t read_live(pid_t tid, uint64_t address, void *data, size_t size)
{
    reads++;
    last_read = address;
    uint64_t offset = live ? address - live->registers.values[ARCH_SP] : 0;
    if (!live || offset >= live->size)
        return 0;
    size = MIN(size, live->size - offset);
    memcpy(data, live->bytes + offset, size);
    return size;
}

static uint32_t build(const struct snapshot *snapshot, size_t copy_size, uint64_t time)
{
    struct stack_window copy = {snapshot->registers.values[ARCH_SP], {snapshot->bytes, MIN(copy_size, snapshot->size)}};
    struct stack_sample sample = {1, time, snapshot->registers, copy, &rig.space, &rig.history};
    rig.builder.now = time + MILLISECOND;
    return stack_builder_build(&rig.builder, &sample);
}

/* The ID of the frames that the copy holds, under [truncated]. */
static uint32_t truncated_stack(void)
{
    assert_in_range(rig.builder.frames.count, 1, COPY_SIZE / 64);
    uint32_t stack = ingest_stack(&rig.ingest, 0, ingest_marker(&rig.ingest, MARKER_TRUNCATED));
    for (size_t i = rig.builder.frames.count; i-- > 0;)
        stack = ingest_stack(&rig.ingest, stack,
                             ingest_frame(&rig.ingest, &rig.space, rig.builder.frames.items[i].address));
    return stack;
}

static void assert_truncated(uint32_t stack)
{
    assert_int_equal(stack, truncated_stack());
}

static int set_up(void **state)
{
    rig_init(&rig, getpid());
    rig.builder.read_memory = read_live;
    live = NULL;
    reads = 0;
    return 0;
}

static int tear_down(void **state)
{
    rig_deinit(&rig);
    return 0;
}

static void a_whole_copy_needs_no_memory(void **state)
{
    uint32_t stack = build(&deep, SNAPSHOT_SIZE, SECOND);
    assert_int_equal(rig.history.frames.count, deep.depth);
    assert_int_not_equal(build(&other, SNAPSHOT_SIZE, SECOND), stack);
    assert_int_equal(build(&deep, SNAPSHOT_SIZE, SECOND), stack);
    assert_int_equal(reads, 0);
}

static void live_memory_completes_a_copy_of_any_size(void **state)
{
    uint32_t whole = build(&deep, SNAPSHOT_SIZE, SECOND);
    live = &deep;
    for (size_t size = 0; size < deep.size; size = 3 * size + 4) {
        rig.history.frames.count = 0;
        assert_int_equal(build(&deep, size, SECOND), whole);
    }
    assert_int_equal(rig.builder.recalled, 0);
}

static size_t size_to_page_end(void)
{
    return 2UL * PAGE - deep.registers.values[ARCH_SP] % PAGE;
}

static void samples_of_one_batch_share_a_walk(void **state)
{
    live = &deep;
    uint32_t whole = build(&deep, size_to_page_end() + 8, SECOND);
    reads = 0;
    assert_int_equal(build(&deep, size_to_page_end() + 8, SECOND + 1), whole);
    assert_int_equal(reads, 0);
}

static void the_page_at_which_a_copy_stopped_is_touched(void **state)
{
    live = &deep;
    build(&deep, size_to_page_end(), SECOND);
    assert_int_equal(last_read, deep.registers.values[ARCH_SP] + size_to_page_end());
}

static void memory_that_has_moved_on_is_not_believed(void **state)
{
    live = &other;
    assert_truncated(build(&deep, COPY_SIZE, SECOND));
    build(&other, SNAPSHOT_SIZE, SECOND);
    assert_truncated(build(&deep, COPY_SIZE, SECOND + 1));
}

static void only_a_recent_stack_is_recalled(void **state)
{
    uint32_t whole = build(&deep, SNAPSHOT_SIZE, SECOND);
    assert_int_equal(build(&deep, PAGE, SECOND + MILLISECOND), whole);
    assert_int_equal(rig.builder.recalled, 1);
    assert_truncated(build(&deep, COPY_SIZE, 2 * SECOND));
}

static void a_change_of_mappings_forgets_the_history(void **state)
{
    build(&deep, SNAPSHOT_SIZE, SECOND);
    rig.space.generation++;
    assert_truncated(build(&deep, COPY_SIZE, SECOND + 1));
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_whole_copy_needs_no_memory),
        TEST(live_memory_completes_a_copy_of_any_size),
        TEST(samples_of_one_batch_share_a_walk),
        TEST(the_page_at_which_a_copy_stopped_is_touched),
        TEST(memory_that_has_moved_on_is_not_believed),
        TEST(only_a_recent_stack_is_recalled),
        TEST(a_change_of_mappings_forgets_the_history),
    };
    descend(DEPTH);
    descend_otherwise(DEPTH);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
