/* Measures what probes cost on this machine. The recorder runs this in its own process, on a function that is made for
 * the purpose. */
#include <errno.h>

#include "agent/probe.h"

enum { ROUNDS = 9, CALLS_IN_A_ROW = 10 };

/* The calls are direct, since much of a probe would hide behind an indirect one. */
static void write_caller(uint8_t *code, const uint8_t *function)
{
    for (int i = 0; i < CALLS_IN_A_ROW; i++)
        code = direct_call_write(code, function);
    *code = ARCH_RETURN_OPCODE;
}

/* In stamps. */
static uint64_t time_calls(const uint8_t *caller, struct wire_seat *seat)
{
    seat->head = 0;
    uint64_t start = desk_stamp();
    for (int i = 0; i < COST_CALLS / CALLS_IN_A_ROW; i++)
        ((void (*)(void))caller)();
    return desk_stamp() - start;
}

static uint64_t least_difference(const uint8_t *plain, const uint8_t *probed, struct wire_seat *seat)
{
    uint64_t least_plain = UINT64_MAX;
    uint64_t least_probed = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t plain_time = time_calls(plain, seat);
        uint64_t probed_time = time_calls(probed, seat);
        least_plain = MIN(least_plain, plain_time);
        least_probed = MIN(least_probed, probed_time);
    }
    return time_between(least_plain, least_probed);
}

/* The function, its patched twin and the trampoline lie apart, as real ones do. */
static long time_prelude(const struct cost_request *request, struct wire_seat *seat)
{
    uint64_t *page = kernel_allocate(ARCH_PAGE_SIZE);
    if (!page)
        return -ENOMEM;
    uint8_t *plain = (uint8_t *)page + 256;
    uint8_t *patched = plain + 256;
    uint8_t *code = patched + 256;
    page[0] = agent_probes.routines[request->routine];
    enum prelude_kind kind = request->routine == ROUTINE_COUNT ? PRELUDE_CALL : PRELUDE_DIVERT;
    if (request->counts_in_line)
        counter_write(&agent_probes.seat_path, 0, (uint64_t)page, (uint64_t)code, code);
    else
        prelude_write(kind, 0, (uint64_t)page, (uint64_t)code, code);
    uint8_t *body = direct_jump_write(patched, code + (request->counts_in_line ? COUNTER_ENTRY : 0));
    direct_jump_write(code + (request->counts_in_line ? COUNTER_SIZE : prelude_size(kind)), body);
    *plain = *body = ARCH_RETURN_OPCODE;
    uint8_t *callers = code + 256;
    write_caller(callers, plain);
    write_caller(callers + 256, patched);
    long result = SYSCALL(mprotect, (long)page, ARCH_PAGE_SIZE, PROT_READ | PROT_EXEC);
    if (result == 0)
        result = (long)least_difference(callers, callers + 256, seat);
    kernel_unmap(page, ARCH_PAGE_SIZE);
    return result;
}

long probes_measure(const struct cost_request *request)
{
    struct bench {
        struct wire_desk desk;
        struct wire_seat seat;
        struct probe_session session;
    } *bench = kernel_allocate(sizeof *bench);
    if (!bench)
        return -ENOMEM;
    probes_init(true);
    bench->desk.settings = *request->settings;
    bench->desk.settings.traces_calls = true;
    bench->desk.lifeline = FUTEX_TID_MASK;
    bench->desk.seat_count = 1;
    bench->session.seats[0] = &bench->seat;
    probes_use_desk(&bench->session, &bench->desk);
    probe_session = &bench->session;
    long result = stubs_make(1024);
    if (result == 0)
        result = time_prelude(request, &bench->seat);
    probes_forget_session();
    kernel_unmap(bench, sizeof *bench);
    return result;
}
