#include "record/blocked.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "os/file.h"
#include "os/process.h"
#include "os/system_call.h"

/* Most blocked stacks are shallow, and the rest is fetched when the walk needs it. */
#define FIRST_COPY_SIZE (8 * KIB)

static bool is_32_bit(const struct process *process, const struct system_call *call)
{
    if (call->stack_pointer <= UINT32_MAX)
        vec_for(mapping, &process->space.mappings)
            if (mapping->known->kind == OBJECT_FILE && mapping->known->object)
                return !object_is_native(mapping->known->object);
    return false;
}

static bool awaits_another_task(const char *name, const struct system_call *call)
{
    static const char *const ALWAYS[] = {"wait4", "waitid", "waitpid", "vfork",
                                         "clone", "clone3", "pause",   "rt_sigsuspend"};
    for (size_t i = 0; i < COUNT_OF(ALWAYS); i++)
        if (strcmp(name, ALWAYS[i]) == 0)
            return true;
    return (strcmp(name, "futex") == 0 && !call->arguments[3]) ||
           (strcmp(name, "rt_sigtimedwait") == 0 && !call->arguments[2]);
}

static uint32_t user_stack(struct recording *recording, struct thread *thread, const struct system_call *call)
{
    struct run_address pc = {call->pc};
    /* Kernel threads, and those in the midst of exec or exit. */
    if (!call->stack_pointer || !address_space_find(&thread->process->space, pc))
        return recording->ledger.kernel_stack;
    if (is_32_bit(thread->process, call))
        return recording_flat_stack(recording, thread, pc);

    struct registers registers = {0};
    registers_set(&registers, ARCH_SP, call->stack_pointer);
    registers_set(&registers, ARCH_PC, call->pc);
    if (call->number != SYSTEM_CALL_NONE)
        registers_set_system_call_arguments(&registers, call->arguments);
    uint8_t copy[FIRST_COPY_SIZE];
    size_t size = process_read_memory(thread->tid, call->stack_pointer, copy, sizeof copy);
    if (!size && (errno == EPERM || errno == ENOSYS))
        notices_warn(&recording->ingest.notices, "waiting stacks are cut short: process_vm_readv is denied (with "
                                                 "Docker, allow it with --cap-add SYS_PTRACE)");
    recording->builder.now = recording_now(recording);
    return recording_stack(recording, thread, recording->builder.now, &registers,
                           (struct stack_window){call->stack_pointer, {copy, size}});
}

static bool is_stopped(const struct thread *thread)
{
    struct process_status status;
    return process_read_status(thread->process->pid, thread->tid, &status) &&
           (status.state == 'T' || status.state == 't');
}

static struct blockage describe(struct recording *recording, struct thread *thread, const struct system_call *call)
{
    struct ingest *ingest = &recording->ingest;
    struct blockage blockage = {EVENT_BLOCKED, user_stack(recording, thread, call)};
    if (!call->stack_pointer)
        return blockage;

    char marker[64];
    const char *name = system_call_name(call->number, is_32_bit(thread->process, call));
    if (call->number == SYSTEM_CALL_NONE)
        snprintf(marker, sizeof marker, "%s", is_stopped(thread) ? MARKER_STOPPED : MARKER_PAGE_FAULT);
    else if (name)
        snprintf(marker, sizeof marker, MARKER_SYSCALL_PREFIX "%s]", name);
    else
        snprintf(marker, sizeof marker, MARKER_SYSCALL_PREFIX "%" PRId64 "]", call->number);
    blockage.stack = ingest_stack(ingest, blockage.stack, ingest_marker(ingest, marker));
    if (name && awaits_another_task(name, call))
        blockage.kind = EVENT_AWAITING;
    return blockage;
}

static bool describe_unreadable(struct recording *recording, struct thread *thread, int code, struct blockage *blockage)
{
    struct process_status status;
    if (code == EAGAIN || code == ESRCH || !process_read_status(thread->process->pid, thread->tid, &status) ||
        status.is_exiting || status.state == 'R')
        return false;
    struct ingest *ingest = &recording->ingest;
    bool is_yama = code == EPERM && file_read_number("/proc/sys/kernel/yama/ptrace_scope", 0) > 0;
    notices_warn(&ingest->notices, "the waits of process %d have no stacks: /proc/PID/syscall: %s%s",
                 thread->process->pid, strerror(code),
                 is_yama ? " (kernel.yama.ptrace_scope forbids it; start the program under sonde, or use sudo)" : "");
    *blockage = (struct blockage){EVENT_BLOCKED, ingest_stack(ingest, 0, ingest_marker(ingest, MARKER_UNREADABLE))};
    return true;
}

bool blocked_capture(struct recording *recording, struct thread *thread, struct blockage *blockage)
{
    struct system_call before;
    SCOPED_FD int fd = system_call_open(thread->tid);
    if (fd < 0 || !system_call_read(fd, &before))
        return describe_unreadable(recording, thread, errno, blockage);

    struct blockage seen = describe(recording, thread, &before);
    struct system_call after;
    if (!system_call_read(fd, &after) || memcmp(&before, &after, sizeof before) != 0)
        return false;
    *blockage = seen;
    return true;
}
