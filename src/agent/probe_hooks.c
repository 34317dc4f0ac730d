/* What keeps probes right when the program loads a library, jumps out of calls, or runs another program; and the
 * handler for the probes that are breakpoints. */
#include <link.h>

#include "agent/agent.h"
#include "agent/hub.h"
#include "agent/probe.h"
#include "wire/preload.h"

enum { JUMP_BUFFER_REACH = 64 };

static struct kernel_action displaced_trap_action;

/* The loader calls an empty function before and after each change, for debuggers to break on. */
__attribute__((used)) static void on_loader(void)
{
    probes_update();
}
ARCH_DEFINE_ROUTINE(probe_loader, on_loader);

__attribute__((used)) static void on_longjmp(const struct probe_registers *registers)
{
    calls_note_escape(arch_jump_buffer_stack((const uint64_t *)registers->arguments[0], (uint64_t)registers));
}
ARCH_DEFINE_ROUTINE(probe_longjmp, on_longjmp);

/* glibc hands _Unwind_ForcedUnwind the jump buffer of the next cleanup handler. */
__attribute__((used)) static void on_cancel(const struct probe_registers *registers)
{
    uint64_t buffer = registers->arguments[2];
    if (!agent_is_retired && kernel_can_read(buffer) && kernel_can_read(buffer + JUMP_BUFFER_REACH))
        calls_note_cleanup(arch_jump_buffer_stack((const uint64_t *)buffer, (uint64_t)registers));
}
ARCH_DEFINE_ROUTINE(probe_cancel, on_cancel);

void probes_follow_exec(void)
{
    desk_note_hindrance();
    if (hub_wants_probes() && !agent_is_retired)
        hub_call(CALL_EXEC, kernel_tid(), NULL);
}

/* A program that gains privileges would not get them while it is traced. */
__attribute__((used)) static void on_execve(const struct probe_registers *registers)
{
    if (!hub_wants_probes() || !registers->arguments[0])
        return;
    if (preload_allows_injection(preload_check(&(struct preload){"", ""}, (const char *)registers->arguments[0])))
        probes_follow_exec();
}
ARCH_DEFINE_ROUTINE(probe_execve, on_execve);

/* The child acts for this thread, and must not be the one to open the desk or to take the seat. */
__attribute__((used)) static void on_vfork(void)
{
    seat_find();
}
ARCH_DEFINE_ROUTINE(probe_vfork, on_vfork);

/* 0 if the breakpoint is not one of the region's. */
static uint64_t find_trap(const struct region_header *region, uint64_t address)
{
    const uint64_t(*traps)[2] = (const uint64_t(*)[2])((const uint8_t *)region + region->traps);
    size_t low = 0;
    for (size_t high = region->trap_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (traps[middle][0] < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < region->trap_count && traps[low][0] == address ? traps[low][1] : 0;
}

static void on_trap(int signal, siginfo_t *info, void *context)
{
    uint64_t *pc = arch_context_pc(context);
    /* Later regions replace earlier ones. */
    for (size_t i = MAX_REGIONS; info->si_code == SI_KERNEL && i-- > 0;) {
        const struct region_header *region = (const struct region_header *)agent_probes.regions[i];
        uint64_t target = region ? find_trap(region, *pc - ARCH_BREAKPOINT_SIZE) : 0;
        if (target) {
            *pc = target;
            return;
        }
    }
    if (displaced_trap_action.plain_handler != SIG_DFL && displaced_trap_action.plain_handler != SIG_IGN) {
        displaced_trap_action.handler(signal, info, context);
    } else if (displaced_trap_action.plain_handler == SIG_DFL || info->si_code == SI_KERNEL) {
        kernel_sigaction(signal, &(struct kernel_action){.plain_handler = SIG_DFL}, NULL);
        SYSCALL(tgkill, kernel_pid(), kernel_tid(), signal);
    }
}

void traps_catch(void)
{
    static const struct kernel_action ACTION = {
        {on_trap}, SA_SIGINFO | SA_RESTART | SA_ONSTACK | SA_NODEFER | KERNEL_SA_RESTORER, agent_signal_return};
    struct kernel_action current = {0};
    if (kernel_sigaction(SIGTRAP, NULL, &current) && current.handler != on_trap) {
        displaced_trap_action = current;
        kernel_sigaction(SIGTRAP, &ACTION, NULL);
    }
}
