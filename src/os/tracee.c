#include "os/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/registers.h"
#include "os/file.h"
#include "os/process.h"
#include "os/time.h"

enum {
    STOP_SYSCALL = SIGTRAP | 0x80,
    STOP_INTERRUPTED = SIGTRAP | PTRACE_EVENT_STOP << 8,
    STOP_EXEC = SIGTRAP | PTRACE_EVENT_EXEC << 8,
    STOP_EXITING = SIGTRAP | PTRACE_EVENT_EXIT << 8,
    REQUEST_RSEQ_CONFIGURATION = 0x420f, /* older headers lack it */
};

static bool trace(const struct tracee *tracee, int request, uint64_t address, const void *data)
{
    return syscall(SYS_ptrace, request, tracee->tid, address, data) >= 0;
}

static bool is_own_child(pid_t pid)
{
    struct process_status status;
    return process_read_status(pid, 0, &status) && status.parent == getpid();
}

/* Why the thread has stopped, or -ESRCH. It polls, since a thread that is in exec changes its ID without notice. */
static long await_stop(struct tracee *tracee, const struct pastime *pastime)
{
    tracee->is_stopped = false;
    for (uint64_t pause = MICROSECOND;; pause = MIN(pause + pause / 2, MILLISECOND)) {
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)tracee->tid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0) {
            if (tracee->tid == tracee->pid)
                return -ESRCH;
            tracee->tid = tracee->pid;
            if (!trace(tracee, PTRACE_INTERRUPT, 0, NULL))
                return -ESRCH;
        } else if (info.si_code == CLD_TRAPPED) {
            tracee->is_stopped = true;
            return info.si_status == STOP_EXITING ? -ESRCH : info.si_status;
        } else if (info.si_pid) {
            /* Its parent learns of its death only once we have. A child of ours is reaped by whoever started it. */
            if (tracee->tid != tracee->pid || !is_own_child(tracee->pid))
                waitpid(tracee->tid, NULL, __WALL | WNOHANG);
            return -ESRCH;
        }
        if (pastime && pause > 200 * MICROSECOND)
            pastime->run(pastime->context);
        nanosleep(&(struct timespec){.tv_nsec = (long)pause}, NULL);
    }
}

/* The kernel aborts a restartable sequence that was interrupted, but would not see one behind a detour. */
static bool is_in_restartable_sequence(const struct tracee *tracee)
{
    uint64_t configuration[3] = {0};
    uint64_t current = 0;
    struct {
        uint64_t version_and_flags;
        uint64_t start;
        uint64_t length;
    } sequence;
    return trace(tracee, REQUEST_RSEQ_CONFIGURATION, sizeof configuration, configuration) && configuration[0] &&
           tracee_read(tracee, configuration[0] + sizeof(uint64_t), &current, sizeof current) && current &&
           tracee_read(tracee, current, &sequence, sizeof sequence) &&
           traced_pc(&tracee->detour.home) - sequence.start < sequence.length;
}

long tracee_open_memory(struct tracee *tracee)
{
    fd_close(&tracee->memory);
    SCOPED_FREE char *path = xformat("/proc/%d/mem", tracee->tid);
    tracee->memory = open(path, O_RDWR | O_CLOEXEC);
    return tracee->memory < 0 ? -errno : 0;
}

long tracee_interrupt(struct tracee *tracee, pid_t pid, pid_t tid)
{
    *tracee = (struct tracee){.pid = pid, .tid = tid, .memory = -1};
    if (!trace(tracee, PTRACE_SEIZE, 0, (void *)(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXIT)))
        return -errno;
    trace(tracee, PTRACE_INTERRUPT, 0, NULL);
    return 0;
}

long tracee_await(struct tracee *tracee, const struct pastime *pastime)
{
    pid_t tid = tracee->tid;
    long stop = await_stop(tracee, pastime);
    traced_registers *home = &tracee->detour.home;
    if (stop < 0 || !trace(tracee, PTRACE_GETREGS, 0, home))
        return -ESRCH;
    bool is_job_stopped = stop >> 8 == PTRACE_EVENT_STOP && stop != STOP_INTERRUPTED;
    if (!is_job_stopped && traced_is_native(home) && traced_undo_interruption(home))
        trace(tracee, PTRACE_SETREGS, 0, home);
    tracee->held_signal = stop < NSIG ? (int)stop : 0;
    if (stop != STOP_INTERRUPTED || tracee->tid != tid)
        return -EAGAIN;
    if (!traced_is_native(home))
        return -ENOEXEC;
    return trace(tracee, PTRACE_GETSIGMASK, sizeof tracee->signal_mask, &tracee->signal_mask) ? 0 : -ESRCH;
}

long tracee_stop(struct tracee *tracee, pid_t pid, pid_t tid, const struct pastime *pastime)
{
    long result = tracee_interrupt(tracee, pid, tid);
    if (result != 0 || (result = tracee_await(tracee, pastime)) != 0 || (result = tracee_open_memory(tracee)) != 0)
        return result;
    return is_in_restartable_sequence(tracee) ? -EAGAIN : 0;
}

long tracee_pass_exec(struct tracee *tracee, bool may_try_again)
{
    traced_registers *home = &tracee->detour.home;
    if (!trace(tracee, PTRACE_SETOPTIONS, 0, (void *)(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXIT | PTRACE_O_TRACEEXEC)))
        return -ESRCH;
    for (bool has_execed = false, is_in_exec = false;;) {
        long stop =
            trace(tracee, PTRACE_SYSCALL, 0, (void *)(long)tracee->held_signal) ? await_stop(tracee, NULL) : -ESRCH;
        tracee->held_signal = stop > 0 && stop < NSIG ? (int)stop : 0;
        has_execed |= stop == STOP_EXEC;
        if (stop < 0 || (stop == STOP_SYSCALL && !trace(tracee, PTRACE_GETREGS, 0, home)))
            return -ESRCH;
        if (stop != STOP_SYSCALL)
            continue;
        if (has_execed)
            break;
        if (is_in_exec && !may_try_again)
            return -ECANCELED;
        is_in_exec = traced_syscall_number(home) == SYS_execve || traced_syscall_number(home) == SYS_execveat;
    }
    if (!traced_is_native(home))
        return -ENOEXEC;
    trace(tracee, PTRACE_GETSIGMASK, sizeof tracee->signal_mask, &tracee->signal_mask);
    return tracee_open_memory(tracee);
}

void tracee_move(struct tracee *tracee, int64_t distance)
{
    traced_move_pc(&tracee->detour.home, distance);
    if (distance)
        trace(tracee, PTRACE_SETREGS, 0, &tracee->detour.home);
}

bool tracee_read(const struct tracee *tracee, uint64_t address, void *data, size_t size)
{
    return fd_read_at(tracee->memory, data, size, address) == (long)size;
}

bool tracee_write(const struct tracee *tracee, uint64_t address, const void *data, size_t size)
{
    return pwrite(tracee->memory, data, size, (off_t)address) == (ssize_t)size;
}

/* The padding at the end of some code, or 0. That of the vDSO, which is listed last, belongs to no file. */
static uint64_t find_room_for_code(const struct tracee *tracee)
{
    static const uint8_t ZEROS[2 * DETOUR_CODE_SIZE] = {0};
    SCOPED(buffer_deinit) struct buffer maps = {0};
    file_read(&maps, "/proc/%d/maps", tracee->tid);
    uint64_t room = 0;
    struct process_mapping line;
    for (char *text = (char *)buffer_text(&maps); process_next_mapping(&text, &line);) {
        uint8_t end[sizeof ZEROS];
        bool is_vdso = strcmp(line.path, "[vdso]") == 0;
        if (!line.is_executable || !(is_vdso || (line.path[0] == '/' && !room)) ||
            !tracee_read(tracee, line.end - sizeof end, end, sizeof end))
            continue;
        /* A tracer that was killed has left the code behind. */
        if (memcmp(end, ZEROS, sizeof end) == 0 || memcmp(end + DETOUR_CODE_SIZE, DETOUR_CODE, DETOUR_CODE_SIZE) == 0)
            room = line.end - DETOUR_CODE_SIZE;
    }
    return room;
}

uint64_t tracee_find_stray_detour(const struct tracee *tracee)
{
    uint64_t room = find_room_for_code(tracee);
    uint8_t first = 0;
    return room && tracee_read(tracee, room, &first, sizeof first) && first ? room : 0;
}

static long prepare_detour(struct tracee *tracee)
{
    struct detour *detour = &tracee->detour;
    if (detour->code)
        return 0;
    struct detour_frame frame;
    detour_plan(detour, tracee->signal_mask, &frame);
    if (!tracee_write(tracee, detour->frame, &frame, sizeof frame))
        return -EAGAIN;
    uint64_t room = find_room_for_code(tracee);
    if (!room || !tracee_write(tracee, room, DETOUR_CODE, DETOUR_CODE_SIZE))
        return -ENOSPC;
    detour->code = room;
    return 0;
}

/* Lets the thread run to its next entry into, or exit from, a system call. */
static long run_to_syscall(struct tracee *tracee)
{
    for (long signal = 0; trace(tracee, PTRACE_SYSCALL, 0, (void *)signal);) {
        long stop = await_stop(tracee, NULL);
        if (stop == STOP_SYSCALL || stop < 0)
            return MIN(stop, 0);
        /* A job that is being stopped catches up with this thread when it is released. */
        signal = stop == SIGSTOP ? SIGSTOP : 0;
        if (stop < NSIG && stop != SIGSTOP)
            return -EFAULT;
    }
    return -ESRCH;
}

/* Replaces the registers with those at the end of the errand. */
static long run_errand(struct tracee *tracee, traced_registers *registers)
{
    static const uint64_t ALL_SIGNALS = UINT64_MAX;
    tracee->is_on_detour = true;
    if (!trace(tracee, PTRACE_SETREGS, 0, registers) ||
        !trace(tracee, PTRACE_SETSIGMASK, sizeof ALL_SIGNALS, &ALL_SIGNALS))
        return -ESRCH;
    for (;;) {
        long result = run_to_syscall(tracee);
        if (result != 0 || (result = run_to_syscall(tracee)) != 0)
            return result;
        if (!trace(tracee, PTRACE_GETREGS, 0, registers))
            return -ESRCH;
        if (detour_has_arrived(&tracee->detour, registers))
            return 0;
        if (tracee->on_syscall)
            tracee->on_syscall(tracee->context, traced_syscall_number(registers), traced_syscall_result(registers));
    }
}

long tracee_syscall(struct tracee *tracee, long number, struct syscall_arguments arguments)
{
    long result = prepare_detour(tracee);
    traced_registers registers = detour_to_syscall(&tracee->detour, number, arguments);
    if (result != 0 || (result = run_errand(tracee, &registers)) != 0)
        return result;
    return traced_syscall_result(&registers);
}

long tracee_call(struct tracee *tracee, uint64_t function, uint64_t stack_top, long first, long second)
{
    long result = prepare_detour(tracee);
    uint64_t stack = (stack_top ? stack_top : tracee->detour.frame) & ~(uint64_t)(ARCH_STACK_ALIGNMENT - 1);
    traced_registers registers = detour_to_function(&tracee->detour, function, stack, first, second);
    if (result != 0 || (result = run_errand(tracee, &registers)) != 0)
        return result;
    return detour_function_result(&registers);
}

void tracee_come_home(struct tracee *tracee)
{
    static const uint8_t ZEROS[DETOUR_CODE_SIZE] = {0};
    if (tracee->is_stopped && tracee->is_on_detour) {
        /* In this order, the thread can find its own way home at every step. */
        trace(tracee, PTRACE_SETSIGMASK, sizeof tracee->signal_mask, &tracee->signal_mask);
        trace(tracee, PTRACE_SETREGS, 0, &tracee->detour.home);
    }
    if (tracee->detour.code && tracee->detour.code != tracee->stray_detour)
        tracee_write(tracee, tracee->detour.code, ZEROS, sizeof ZEROS);
    tracee->is_on_detour = false;
    tracee->detour.code = 0;
}

void tracee_release(struct tracee *tracee)
{
    tracee_come_home(tracee);
    /* Only SIGKILL takes a thread out of its stop. */
    while (tracee->is_stopped && !trace(tracee, PTRACE_DETACH, 0, (void *)(long)tracee->held_signal))
        await_stop(tracee, NULL);
    tracee->is_stopped = false;
    fd_close(&tracee->memory);
}
