/* Runs the functions of probe_kernels.s with and without patches, also one instruction at a time. */
#include <signal.h>
#include <ucontext.h>

#include "object/object_private.h"
#include "probe_patcher.h"
#include "unit.h"

#define TRAP_FLAG 0x100
#define ARITHMETIC_FLAGS 0x8d5
#define LIBRARY_BIAS UINT64_C(0x200000000000)
enum { ARGUMENT = 4, MOST_STEPS = 1024 };

static const struct kernel {
    const char *name;
    uint64_t answer;
    uint64_t entries;
} KERNEL_LIST[] = {
    {"plain", 10, 1},
    {"marked", 9, 1},
    {"marked_loop", 4, 1},
    {"short_with_padding", 4, 1},
    {"global_operands", 1, 1},
    {"branch_first", 3, 1},
    {"branch_within", 1, 1},
    {"jump_first", 12, 1},
    {"counted_loop", 4, 1},
    {"tail_call", 10, 1},
    {"direct_call", 0, 1},
    {"global_call", 0, 1},
    {"register_call", 0, 1},
    {"stack_call", 0, 1},
    {"early_call", 0, 1},
    {"call_left_in_place", 0, 1},
    {"system_call", 4, 1},
    {"recursive", 4, 4},
    {"long_loop", 4, 1},
    {"two_heads", 6, 1},
    {"loop_around_call", 4, 1},
    {"loop_through_cold", 34, 1},
    {"switch_loop", 4, 1},
    {"falls_through", 106, 1},
    {"entered", 6, 1},
    {"same", 4, 1},
    {"flip", ~UINT64_C(4), 1},
    {"nothing", 0, 1},
    {"twice", 8, 1},
    {"nothing_before_negative", 0, 1},
    {"negative", (uint32_t)-4, 1},
    {"chain_first", 4, 1},
    {"chain_second", 1, 1},
    {"enters_second", 5, 1},
};
#define for_kernels(each) \
    for (const struct kernel *each = KERNEL_LIST; each < KERNEL_LIST + COUNT_OF(KERNEL_LIST); each++)

struct step {
    uint64_t pc;
    uint64_t sp;
    uint64_t others[6];
};

/* Shared with the signal handler. */
static struct {
    struct patcher patcher;
    uint64_t image;
    size_t image_size;
    void (*on_step)(greg_t *registers);
    size_t step_count;
    size_t chosen_step;
    bool has_switched;
    size_t displaced_calls;
    struct step steps[MOST_STEPS];
} the;

static uint64_t address_of(const char *name)
{
    struct function function;
    assert_true(function_index_find(the.patcher.index, name, &function));
    return the.patcher.bias + function.address;
}

/* Every register that a kernel reads has a known value. */
static uint64_t call(const char *name, uint64_t argument)
{
    uint64_t function = address_of(name);
    uint64_t callee = address_of("returns_its_caller");
    uint64_t result;
    __asm__ volatile(
        "lea -128(%%rsp), %%rsp; mov %[callee], %%r8;"
        "xor %%eax, %%eax; xor %%ecx, %%ecx; xor %%edx, %%edx; xor %%esi, %%esi;"
        "push %[flags]; popf; call *%[function]; push $0; popf; lea 128(%%rsp), %%rsp"
        : "=&a"(result), "+D"(argument)
        : [function] "r"(function), [callee] "r"(callee), [flags] "r"((uint64_t)(the.on_step ? TRAP_FLAG : 0))
        : "rcx", "rdx", "rsi", "r8", "r11", "cc", "memory");
    return result;
}

static void on_trap(int signal, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (info->si_code != SI_KERNEL) {
        the.on_step(registers);
        return;
    }
    vec_for(trap, &the.patcher.placement.traps) {
        if (trap->address + 1 == (uint64_t)registers[REG_RIP]) {
            registers[REG_RIP] = (greg_t)trap->target;
            return;
        }
    }
    abort();
}

static void load(bool is_fixed)
{
    memset(&the, 0, sizeof the);
    patcher_open(&the.patcher, is_fixed ? KERNELS ".fixed" : KERNELS ".so", is_fixed ? 0 : LIBRARY_BIAS);
    const struct elf_file *file = the.patcher.object->file;
    the.image = the.patcher.bias + elf_file_segment(file, PT_LOAD)->p_vaddr;
    the.image_size = 16 * PAGE;
    assert_non_null(map_code_at(the.image, the.image_size));
    vec_for(segment, &file->segments)
        if (segment->p_type == PT_LOAD && segment->p_filesz)
            memcpy((void *)(the.patcher.bias + segment->p_vaddr), file->contents.bytes.data + segment->p_offset,
                   segment->p_filesz);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    call("set_callee", 0);
}

static void unload(void)
{
    munmap((void *)the.image, the.image_size);
    patcher_close(&the.patcher);
}

static void choose(const char *name)
{
    function_index_match(the.patcher.index, name, true, &the.patcher.functions);
}

static void prepare_all(bool is_fixed)
{
    load(is_fixed);
    for_kernels(kernel) choose(kernel->name);
    patcher_prepare(&the.patcher);
    for_kernels(kernel) if (the.patcher.placement.refusals.items[kernel - KERNEL_LIST])
        fail_msg("%s: %s", kernel->name, the.patcher.placement.refusals.items[kernel - KERNEL_LIST]);
}

static void write_patch(const struct patch *patch, bool is_new)
{
    memcpy((void *)patch->address, the.patcher.placement.bytes.data + patch->position + (is_new ? patch->size : 0),
           patch->size);
}

static void write_patches(bool is_new)
{
    vec_for(patch, &the.patcher.placement.patches)
        write_patch(patch, is_new);
}

static void assert_answer(const struct kernel *kernel)
{
    uint64_t answer = call(kernel->name, ARGUMENT);
    if (answer != kernel->answer)
        fail_msg("%s gave %llu", kernel->name, (unsigned long long)answer);
}

static void assert_counted(const struct kernel *kernel)
{
    uint64_t *count = &the.patcher.counts[patcher_request(&the.patcher, kernel->name)];
    *count = 0;
    assert_answer(kernel);
    if (*count != kernel->entries)
        fail_msg("%s was entered %llu times", kernel->name, (unsigned long long)*count);
}

static const char *refusal_of(const char *name)
{
    const char *refusal = the.patcher.placement.refusals.items[patcher_request(&the.patcher, name)];
    return refusal ? refusal : "";
}

static void every_prefix_of_the_patches_is_a_right_program(void **state)
{
    for (int is_fixed = 0; is_fixed <= 1; is_fixed++) {
        prepare_all(is_fixed);
        assert_int_equal(the.patcher.placement.traps.count, 0);
        vec_for(patch, &the.patcher.placement.patches) {
            for_kernels(kernel) assert_answer(kernel);
            assert_memory_equal((void *)patch->address, the.patcher.placement.bytes.data + patch->position,
                                patch->size);
            write_patch(patch, true);
        }
        for_kernels(kernel) assert_counted(kernel);
        assert_int_equal(call("branch_first", 0), 1);
        assert_int_equal(call("counted_loop", 0), 0);
        assert_memory_equal((void *)address_of("marked"), "\xf3\x0f\x1e\xfa", 4);
        assert_memory_equal((void *)(address_of("call_left_in_place") + 3), "\xe8", 1);
        unload();
    }
}

/* The sweep is then partial, and the neighbours keep their bytes. */
static void each_function_can_be_probed_alone(void **state)
{
    for (int is_fixed = 0; is_fixed <= 1; is_fixed++) {
        for_kernels(chosen)
        {
            load(is_fixed);
            choose(chosen->name);
            patcher_prepare(&the.patcher);
            assert_string_equal(refusal_of(chosen->name), "");
            write_patches(true);
            for_kernels(kernel) assert_answer(kernel);
            assert_counted(chosen);
            unload();
        }
    }
}

static struct step step_of(const greg_t *r)
{
    return (struct step){(uint64_t)r[REG_RIP],
                         (uint64_t)r[REG_RSP],
                         {(uint64_t)r[REG_RAX], (uint64_t)r[REG_RCX], (uint64_t)r[REG_RDX], (uint64_t)r[REG_RSI],
                          (uint64_t)r[REG_RDI], (uint64_t)r[REG_EFL] & ARITHMETIC_FLAGS}};
}

/* Notes each state that the function goes through, as it would be without patches. */
static void note_step(greg_t *registers)
{
    struct step step = step_of(registers);
    struct origin origin = {.pc = step.pc};
    if (the.has_switched && placement_origin(&the.patcher.placement, step.pc, &origin) && origin.is_in_prelude)
        return;
    step.pc = origin.pc;
    step.sp += origin.pushed;
    the.displaced_calls += origin.pushed != 0;
    /* An entry mark may be run twice over, as it does nothing. */
    if (step.pc - the.image < the.image_size && memcmp((void *)step.pc, "\xf3\x0f\x1e\xfa", 4) == 0)
        step.pc += 4;
    if ((!the.step_count || memcmp(&step, &the.steps[the.step_count - 1], sizeof step) != 0) &&
        the.step_count < MOST_STEPS)
        the.steps[the.step_count++] = step;
}

static void origins_retrace_the_unpatched_run(void **state)
{
    static struct step expected[MOST_STEPS];
    prepare_all(false);
    the.on_step = note_step;
    for_kernels(kernel)
    {
        size_t count = 0;
        for (int is_patched = 0; is_patched <= 1; is_patched++) {
            memcpy(expected, the.steps, sizeof expected);
            count = the.step_count;
            the.step_count = 0;
            the.has_switched = is_patched;
            write_patches(is_patched);
            assert_answer(kernel);
        }
        assert_in_range(count, 2, MOST_STEPS - 1);
        if (count != the.step_count || memcmp(expected, the.steps, count * sizeof *expected) != 0)
            fail_msg("%s takes %zu steps in place of %zu, or other ones", kernel->name, the.step_count, count);
    }
    assert_true(the.displaced_calls >= 4);
    unload();
}

static void attach_at_chosen_step(greg_t *registers)
{
    if (the.step_count++ != the.chosen_step)
        return;
    registers[REG_RIP] = (greg_t)placement_shelter(&the.patcher.placement, (uint64_t)registers[REG_RIP]);
    registers[REG_EFL] &= ~TRAP_FLAG;
    write_patches(true);
    the.has_switched = true;
}

static void detach_at_chosen_step(greg_t *registers)
{
    struct origin origin = {.pc = (uint64_t)registers[REG_RIP]};
    if (the.step_count++ < the.chosen_step ||
        (placement_origin(&the.patcher.placement, origin.pc, &origin) && origin.is_in_prelude))
        return;
    registers[REG_RIP] = (greg_t)origin.pc;
    registers[REG_RSP] += origin.pushed;
    registers[REG_EFL] &= ~TRAP_FLAG;
    write_patches(false);
    memset((void *)the.patcher.placement.code_address, 0xcc, the.patcher.placement.code.size);
    the.has_switched = true;
}

static void switch_at_every_step(void (*on_step)(greg_t *), bool starts_patched)
{
    enum { FIRST_STEPS = 100 };
    prepare_all(false);
    const struct placement *placement = &the.patcher.placement;
    the.on_step = on_step;
    for_kernels(kernel)
    {
        the.has_switched = true;
        for (the.chosen_step = 0; the.has_switched && the.chosen_step < FIRST_STEPS; the.chosen_step++) {
            the.has_switched = false;
            the.step_count = 0;
            memcpy((void *)placement->code_address, placement->code.data, placement->code.size);
            write_patches(starts_patched);
            assert_answer(kernel);
        }
        assert_true(the.chosen_step > 2);
    }
    unload();
}

static void a_thread_can_be_sheltered_at_any_instruction(void **state)
{
    switch_at_every_step(attach_at_chosen_step, false);
}

static void a_thread_can_be_sent_home_from_any_instruction(void **state)
{
    switch_at_every_step(detach_at_chosen_step, true);
}

static void a_trap_is_the_last_resort(void **state)
{
    for (int allows_traps = 0; allows_traps <= 1; allows_traps++) {
        load(false);
        the.patcher.has_no_gaps = true;
        the.patcher.options.allows_traps = allows_traps;
        choose("nothing");
        choose("plain");
        patcher_prepare(&the.patcher);
        write_patches(true);
        assert_int_equal(the.patcher.placement.traps.count, allows_traps);
        assert_int_equal(strstr(refusal_of("nothing"), "no room") == NULL, allows_traps);
        assert_int_equal(call("nothing", 0), 0);
        assert_int_equal(the.patcher.counts[0], allows_traps);
        unload();
    }
}

static void what_cannot_be_done_is_refused(void **state)
{
    load(false);
    choose("switch_to_start");
    choose("plain");
    *(uint8_t *)(address_of("plain") + 4) = 0xcc;
    patcher_prepare(&the.patcher);
    assert_non_null(strstr(refusal_of("switch_to_start"), "jump table"));
    assert_non_null(strstr(refusal_of("plain"), "not as it is in the file"));
    assert_int_equal(the.patcher.placement.patches.count, 0);
    assert_int_equal(placement_shelter(&the.patcher.placement, address_of("plain") + 4), address_of("plain") + 4);
    unload();
}

static void kept_addresses_stay_instructions(void **state)
{
    load(false);
    uint64_t second = address_of("plain") + 4 - the.patcher.bias;
    the.patcher.options = (struct plan_options){.kept = &second, .kept_count = 1};
    choose("plain");
    patcher_prepare(&the.patcher);
    write_patches(true);
    assert_counted(&KERNEL_LIST[0]);
    assert_memory_equal((void *)(the.patcher.bias + second), "\x48\x01\xc0\xc3", 4);
    SCOPED_VEC address_list returns = {0};
    plan_list_returns(the.patcher.plan, &returns);
    assert_int_equal(returns.count, 1);
    assert_memory_equal(returns.items, &second, sizeof second);
    unload();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_prefix_of_the_patches_is_a_right_program),
        cmocka_unit_test(each_function_can_be_probed_alone),
        cmocka_unit_test(origins_retrace_the_unpatched_run),
        cmocka_unit_test(a_thread_can_be_sheltered_at_any_instruction),
        cmocka_unit_test(a_thread_can_be_sent_home_from_any_instruction),
        cmocka_unit_test(a_trap_is_the_last_resort),
        cmocka_unit_test(what_cannot_be_done_is_refused),
        cmocka_unit_test(kept_addresses_stay_instructions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
