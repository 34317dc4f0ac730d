/* Measures what probes cost on this machine. The recorder runs this in its own process, on a function that is made for
 * the purpose. */
#include <errno.h>

#include "agent/probe.h"

enum { ROUNDS = 7 };

/* The least time that the calls took, in stamps. */
static uint64_t time_calls(void (*function)(void), struct wire_seat *seat)
{
    uint64_t least = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        seat->head = 0;
        uint64_t start = desk_stamp();
        for (int i = 0; i < COST_CALLS; i++)
            function();
        uint64_t duration = desk_stamp() - start;
        least = MIN(least, duration);
    }
    return least;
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
    uint8_t *body = jump_write(patched, code + (request->counts_in_line ? COUNTER_ENTRY : 0));
    jump_write(code + (request->counts_in_line ? COUNTER_SIZE : prelude_size(kind)), body);
    *plain = *body = ARCH_RETURN_OPCODE;
    long result = SYSCALL(mprotect, (long)page, ARCH_PAGE_SIZE, PROT_READ | PROT_EXEC);
    if (result == 0)
        result = (long)time_between(time_calls((void (*)(void))plain, seat), time_calls((void (*)(void))patched, seat));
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
    long result = stubs_make(16);
    if (result == 0)
        result = time_prelude(request, &bench->seat);
    probes_forget_session();
    kernel_unmap(bench, sizeof *bench);
    return result;
}
