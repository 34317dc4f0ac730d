#include "inject/agent_errand.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "os/file.h"
#include "os/process.h"
#include "os/system_call.h"

/* How well a thread bears being stopped. */
enum fitness {
    UNFIT,     /* its system call could return early, with part of its work done */
    RESTARTED, /* its time limit starts over */
    RUNNING,   /* in all likelihood in its own code */
    RESUMED,   /* its system call goes on where it was */
};

static enum fitness judge(pid_t tid)
{
    struct system_call call;
    SCOPED_FD int fd = system_call_open(tid);
    if (fd < 0 || !system_call_read(fd, &call))
        return errno == ENOENT || errno == ESRCH ? UNFIT : RUNNING;
    switch (call.number) {
    case SYS_futex:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_wait4:
    case SYS_waitid:
        return RESUMED;
    case SYS_read:
    case SYS_accept:
    case SYS_accept4:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_rt_sigtimedwait:
        return RESTARTED;
    default:
        return UNFIT;
    }
}

/* 0 if none is fit. */
static pid_t choose_thread(pid_t pid, const pid_t *preferred, size_t count)
{
    enum { MAX_CANDIDATES = 16 };
    SCOPED_VEC pid_list all = {0};
    process_list_threads(pid, &all);
    pid_t best = 0;
    enum fitness best_fitness = UNFIT;
    count = MIN(count, MAX_CANDIDATES / 2);
    for (size_t i = 0; i < MIN(count + all.count, MAX_CANDIDATES) && best_fitness != RESUMED; i++) {
        pid_t tid = i < count ? preferred[i] : all.items[i - count];
        enum fitness fitness = judge(tid);
        if (fitness > best_fitness) {
            best = tid;
            best_fitness = fitness;
        }
    }
    return best;
}

/* A filter may kill for a system call that it does not expect. Those that sonde runs under are known to be harmless. */
static bool has_own_seccomp_filter(pid_t tid)
{
    SCOPED(buffer_deinit) struct buffer theirs = {0};
    SCOPED(buffer_deinit) struct buffer ours = {0};
    file_read(&theirs, "/proc/%d/status", tid);
    file_read(&ours, "/proc/self/status");
    uint64_t mode = labelled_number(buffer_text(&theirs), "Seccomp:", 10);
    return mode && (mode != labelled_number(buffer_text(&ours), "Seccomp:", 10) ||
                    labelled_number(buffer_text(&theirs), "Seccomp_filters:", 10) >
                        labelled_number(buffer_text(&ours), "Seccomp_filters:", 10));
}

long errand_check_filter(pid_t tid)
{
    return has_own_seccomp_filter(tid) ? -ENOTSUP : 0;
}

/* Whether a thread may still be on the errand of a recorder that was killed, and so on the agent's stack. Errands run
 * with all signals blocked, which no C library lets a program do. */
static bool is_on_stray_errand(const struct tracee *tracee)
{
    const uint64_t unblockable = UINT64_C(1) << (SIGKILL - 1) | UINT64_C(1) << (SIGSTOP - 1);
    SCOPED_VEC pid_list threads = {0};
    SCOPED(buffer_deinit) struct buffer status = {0};
    process_list_threads(tracee->pid, &threads);
    vec_for(tid, &threads)
        if (file_read(&status, "/proc/%d/task/%d/status", tracee->pid, *tid) &&
            labelled_number(buffer_text(&status), "SigBlk:", 16) == ~unblockable &&
            !strstr(buffer_text(&status), "State:\tS") && !strstr(buffer_text(&status), "State:\tZ"))
            return true;
    return traced_pc(&tracee->detour.home) - tracee->stray_detour < DETOUR_CODE_SIZE;
}

static long begin_with(struct errand *errand, pid_t pid, pid_t tid, const struct pastime *pastime)
{
    SCOPED_FREE char *path = xformat("/proc/%d", pid);
    *errand = (struct errand){.tracee.memory = -1, .lock = open(path, O_RDONLY | O_CLOEXEC)};
    if (errand->lock < 0)
        return errno == ENOENT ? -ESRCH : -errno;
    if (!tid || (flock(errand->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK))
        return -EAGAIN;
    long result = tracee_stop(&errand->tracee, pid, tid, pastime);
    if (result == 0 && has_own_seccomp_filter(tid))
        return -ENOTSUP;
    if (result == 0)
        errand->tracee.stray_detour = tracee_find_stray_detour(&errand->tracee);
    if (errand->tracee.stray_detour && is_on_stray_errand(&errand->tracee))
        return -EAGAIN;
    /* ptrace also refuses a thread that is on its way out. */
    struct process_status status;
    if (result < 0 && (!process_read_status(pid, tid, &status) || status.is_exiting))
        return process_is_running(pid) ? -EAGAIN : -ESRCH;
    return result;
}

long errand_begin(struct errand *errand, pid_t pid, const pid_t *preferred, size_t count, const struct pastime *pastime)
{
    return begin_with(errand, pid, choose_thread(pid, preferred, count), pastime);
}

long errand_begin_anyhow(struct errand *errand, pid_t pid, const struct pastime *pastime)
{
    pid_t tid = choose_thread(pid, NULL, 0);
    SCOPED_VEC pid_list all = {0};
    if (!tid && process_list_threads(pid, &all) && all.count)
        tid = *vec_last(&all);
    struct process_status status;
    bool is_job_stopped = process_read_status(pid, tid, &status) && status.state == 'T';
    long result = begin_with(errand, pid, tid, pastime);
    errand->cannot_call = result == -EAGAIN && is_job_stopped && errand->tracee.is_stopped;
    return errand->cannot_call ? tracee_open_memory(&errand->tracee) : result;
}

void errand_end(struct errand *errand)
{
    tracee_release(&errand->tracee);
    fd_close(&errand->lock);
}

static pid_t find_tracer(pid_t pid)
{
    SCOPED(buffer_deinit) struct buffer status = {0};
    file_read(&status, "/proc/%d/status", pid);
    return (pid_t)labelled_number(buffer_text(&status), "TracerPid:", 10);
}

/* Process 0 does not exist, which the kernel would say if it were asked. */
static bool is_ptrace_filtered(void)
{
    return ptrace(PTRACE_INTERRUPT, 0, NULL, NULL) != 0 && errno != ESRCH;
}

static struct error *explain_denial(pid_t pid)
{
    struct process_status status;
    long scope = file_read_number("/proc/sys/kernel/yama/ptrace_scope", 0);
    pid_t tracer = find_tracer(pid);
    if (process_read_status(pid, 0, &status) && status.is_hidden)
        return error_advise(error_create("it is set-user-ID, unreadable or not dumpable"), "Run sonde with sudo.");
    if (is_ptrace_filtered())
        return error_advise(error_create("a seccomp filter denies ptrace"),
                            "Start the program under sonde, or allow ptrace (with Docker, --cap-add SYS_PTRACE).");
    if (tracer)
        return error_advise(error_create("process %d is tracing it", tracer), "Detach that debugger or tracer first.");
    if (scope > 0)
        return error_advise(error_create("ptrace is limited (kernel.yama.ptrace_scope = %ld)", scope),
                            "Start the program under sonde, or run sonde with sudo.");
    return error_advise(error_create("ptrace is denied"), "Start the program under sonde, or run sonde with sudo.");
}

struct error *errand_explain(pid_t pid, long result)
{
    switch (-result) {
    case EPERM:
    case EACCES:
    case ENOSYS:
        return explain_denial(pid);
    case ENOEXEC:
        return error_advise(error_create("it is a 32-bit program"), "Use --engine perf.");
    case ENOTSUP:
        return error_advise(
            error_create("it has a seccomp filter of its own, which might kill it for the agent's calls"),
            "Use --engine perf, or run sonde in the same container.");
    case EMEDIUMTYPE:
        return error_advise(error_create("Valgrind would pass the timer's signal on to its program"),
                            "Use --engine perf.");
    case EBUSY:
        return error_advise(error_create("it is stopped"), "Let it go on first (kill -CONT).");
    case ESRCH:
        return error_create("it has exited");
    case EAGAIN:
        return error_advise(error_create("no moment was found at which it could be stopped safely"),
                            "Try again, and see that no other sonde is at work on it.");
    case EALREADY:
        return error_advise(error_create("another sonde is recording it"), "Wait for that one to end.");
    default:
        return error_from_errno((int)-result, "the agent could not start");
    }
}

/* Another recorder traces it only for a moment, and holds the lock meanwhile. */
static bool has_foreign_tracer(pid_t pid)
{
    SCOPED_FREE char *path = xformat("/proc/%d", pid);
    SCOPED_FD int lock = open(path, O_RDONLY | O_CLOEXEC);
    return find_tracer(pid) && flock(lock, LOCK_EX | LOCK_NB) == 0 && find_tracer(pid);
}

static long probe_entry(pid_t pid)
{
    SCOPED_FREE char *program_path = xformat("/proc/%d/exe", pid);
    SCOPED_FD int program = open(program_path, O_RDONLY | O_CLOEXEC);
    uint8_t identity[EI_NIDENT];
    if (program >= 0 && fd_read_at(program, identity, sizeof identity, 0) == sizeof identity &&
        identity[EI_CLASS] != ELFCLASS64)
        return -ENOEXEC;
    char target[PATH_MAX] = {0};
    if (readlink(program_path, target, sizeof target - 1) > 0 && strstr(target, "/valgrind/"))
        return -EMEDIUMTYPE;
    if (!process_is_running(pid))
        return -ESRCH;
    /* This file asks for the same right as ptrace. */
    struct system_call call;
    SCOPED_FD int fd = system_call_open(pid);
    bool is_denied = (fd < 0 || !system_call_read(fd, &call)) && (errno == EPERM || errno == EACCES);
    if ((is_denied && process_is_running(pid)) || is_ptrace_filtered() || has_foreign_tracer(pid))
        return -EPERM;
    return has_own_seccomp_filter(pid) ? -ENOTSUP : 0;
}

struct error *errand_check(pid_t pid)
{
    long result = probe_entry(pid);
    return result == 0 ? NULL : errand_explain(pid, result);
}
