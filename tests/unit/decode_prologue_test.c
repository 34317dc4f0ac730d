/* The distance from the stack pointer to the frame pointer, in functions as compilers write them. */
#include "unit.h"

#include "decode/prologue.h"

#define SET_UP "\x55\x48\x89\xe5" /* push %rbp; mov %rsp,%rbp */
#define SUB_32 "\x48\x83\xec\x20" /* sub $32,%rsp */
#define CALL "\xe8\x00\x10\x00\x00"

/* The code ends in the call that is asked about. */
#define assert_distance(code, least, slack) \
    assert_distance_in((struct bytes){(const uint8_t *)(code), sizeof(code) - 1}, least, slack)

static struct frame_distance distance_in(struct bytes code)
{
    struct unwind_module module = {.id = 1, .code = {{code, 0x1000}}};
    return prologue_frame_pointer_offset(&module, (struct link_address){0x1000},
                                         (struct link_address){0x1000 + code.size - 1});
}

static void assert_distance_in(struct bytes code, uint32_t least, uint16_t slack)
{
    struct frame_distance distance = distance_in(code);
    assert_int_equal(distance.least, least);
    assert_int_equal(distance.slack, slack);
}

static void fixed_frames(void **state)
{
    assert_distance(SET_UP CALL, 0, 0);
    assert_distance(SET_UP "\x53\x41\x54" SUB_32 CALL, 48, 0);      /* push %rbx; push %r12 */
    assert_distance(SET_UP SUB_32 CALL "\x6a\x01\x50" CALL, 48, 0); /* two arguments are pushed */
    assert_distance(SET_UP SUB_32 "\x74\x02\xc9\xc3" CALL, 32, 0);  /* je over leave; ret */
    assert_distance(SET_UP SUB_32 "\xff\xe0" CALL, 32, 0);          /* a case of a switch */
}

static void a_loop_that_probes_a_large_frame(void **state)
{
    assert_distance(SET_UP "\x4c\x8d\x9c\x24\x00\x00\xff\xff" /*    lea -0x10000(%rsp),%r11 */
                           "\x48\x81\xec\x00\x10\x00\x00"     /* 1: sub $0x1000,%rsp */
                           "\x48\x83\x0c\x24\x00"             /*    orq $0,(%rsp) */
                           "\x4c\x39\xdc\x75\xef"             /*    cmp %r11,%rsp; jne 1b */
                    SUB_32 CALL,
                    0x10020, 0);
}

static void realigned_frames(void **state)
{
    assert_distance(SET_UP "\x48\x83\xe4\xc0" SUB_32 CALL, 32, 63); /* and $-64,%rsp */
    assert_distance(SET_UP "\x40\xb4\x00" SUB_32 CALL, 32, 255);    /* mov $0,%spl */
    assert_distance("\x48\x83\xe4\xc0" SET_UP SUB_32 CALL, 32, 0);  /* before the frame pointer is set */
}

static void frames_of_any_size(void **state)
{
    assert_distance(SET_UP SUB_32 "\x48\x29\xc4" CALL, 32, FRAME_SLACK_ANY);    /* sub %rax,%rsp */
    assert_distance(SET_UP SUB_32 "\x74\x04" SUB_32 CALL, 32, FRAME_SLACK_ANY); /* on one path only */
    assert_distance(SET_UP "\x58\x75\xfd" CALL, 0, FRAME_SLACK_ANY);            /* a loop that pops */
    assert_distance(SUB_32 CALL, 0, FRAME_SLACK_ANY);
}

static void any_bytes_give_an_answer(void **state)
{
    uint64_t seed = 3;
    size_t exact = 0;
    for (int round = 0; round < 20000; round++) {
        uint8_t code[64] = SET_UP;
        for (size_t i = sizeof SET_UP - 1; i < sizeof code; i++)
            code[i] = (uint8_t)next_random(&seed);
        exact += distance_in((struct bytes){code, sizeof code}).slack == 0;
    }
    assert_in_range(exact, 1, 19999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fixed_frames),
        cmocka_unit_test(a_loop_that_probes_a_large_frame),
        cmocka_unit_test(realigned_frames),
        cmocka_unit_test(frames_of_any_size),
        cmocka_unit_test(any_bytes_give_an_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
