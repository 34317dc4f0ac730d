/* Follows a process through exec, exit, the unloading of libraries and the step into a sandbox.
 *
 * The C library's own calls, as in system, popen, posix_spawn and exit, bypass any symbol that a preloaded library
 * defines. But all of them end in execve or _exit, which do nothing but make a system call, so those two are
 * overwritten with jumps to the functions here. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agent/hooks.h"
#include "agent/hub.h"
#include "agent/probe.h"
#include "agent/replace.h"
#include "agent/timer.h"
#include "wire/text.h"

/* The child of posix_spawn has little stack. */
enum { MAX_BYTES_ON_STACK = 4096, DESCRIPTOR_PATH_SIZE = 320 };

struct exec {
    int folder; /* AT_FDCWD, with no flags, for a plain execve */
    const char *path;
    char *const *arguments;
    char *const *environment;
    int flags;
};

static const struct preload *own_preload;
static int *(*errno_location)(void);

/* A child of vfork sees its parent's session. */
static bool owns_session(void)
{
    return session_is_live() && agent_session->pid == kernel_pid();
}

/* Has the recorder read the stacks that were sampled, while their code is still mapped. */
static void flush_stacks(void)
{
    if (atomic_exchange(&agent_session->has_unflushed_stacks, false))
        hub_call(CALL_FLUSH, 0, NULL);
}

static long call_kernel(const struct exec *exec, char *const *environment)
{
    if (exec->folder == AT_FDCWD && !exec->flags)
        return SYSCALL(execve, (long)exec->path, (long)exec->arguments, (long)environment);
    return SYSCALL(execveat, exec->folder, (long)exec->path, (long)exec->arguments, (long)environment, exec->flags);
}

static void *find_scratch(size_t size)
{
    struct agent_thread *thread = agent_session ? thread_current() : NULL;
    if (!thread)
        return kernel_allocate(size);
    if (thread->scratch_size < size) {
        kernel_unmap(thread->scratch, thread->scratch_size);
        thread->scratch = kernel_allocate(size);
        thread->scratch_size = thread->scratch ? size : 0;
    }
    return thread->scratch;
}

static long exec_with_agent(const struct exec *exec)
{
    size_t size = preload_size(own_preload, exec->environment);
    void *memory = size <= MAX_BYTES_ON_STACK ? __builtin_alloca(size) : find_scratch(size);
    long result = memory ? call_kernel(exec, preload_extend(own_preload, exec->environment, memory)) : -E2BIG;
    return result == -E2BIG ? call_kernel(exec, exec->environment) : result;
}

/* A path that leads to the program without a descriptor. */
static const char *whole_path(const struct exec *exec, char path[DESCRIPTOR_PATH_SIZE])
{
    if (exec->folder < 0 || exec->path[0] == '/')
        return exec->path;
    text_copy(path, DESCRIPTOR_PATH_SIZE, "/proc/self/fd/");
    char *end = path + text_length(path);
    int power = 1;
    while (exec->folder / power >= 10)
        power *= 10;
    for (; power; power /= 10)
        *end++ = (char)('0' + exec->folder / power % 10);
    if (exec->path[0])
        *end++ = '/';
    return text_copy(end, (size_t)(path + DESCRIPTOR_PATH_SIZE - end), exec->path) ? path : "";
}

static long follow_exec(const struct exec *exec)
{
    if (!hub_is_live() || !exec->path)
        return call_kernel(exec, exec->environment);
    char room[DESCRIPTOR_PATH_SIZE];
    const char *path = whole_path(exec, room);
    enum preload_obstacle obstacle = preload_check(own_preload, path);
    if (obstacle == PRELOAD_NOT_A_PROGRAM)
        return call_kernel(exec, exec->environment);

    if (owns_session())
        flush_stacks();
    else if (agent_session)
        agent_session->has_children = true;
    /* Another sonde may be starting a command of its own. */
    if (obstacle == PRELOAD_POSSIBLE && !preload_find(exec->environment))
        return exec_with_agent(exec);
    hub_call(CALL_LEAVING, (int)obstacle, text_last_part(path, '/'));
    if (preload_allows_injection(obstacle))
        probes_follow_exec();
    return call_kernel(exec, exec->environment);
}

static int fail_with(long result)
{
    *errno_location() = (int)-result;
    return -1;
}

static int on_execve(const char *path, char *const *arguments, char *const *environment)
{
    calls_count_replaced(REPLACED_EXECVE);
    return fail_with(follow_exec(&(struct exec){AT_FDCWD, path, arguments, environment}));
}

static int on_execveat(int folder, const char *path, char *const *arguments, char *const *environment, int flags)
{
    calls_count_replaced(REPLACED_EXECVEAT);
    return fail_with(follow_exec(&(struct exec){folder, path, arguments, environment, flags}));
}

static int on_fexecve(int fd, char *const *arguments, char *const *environment)
{
    calls_count_replaced(REPLACED_FEXECVE);
    if (fd < 0 || !arguments || !environment)
        return fail_with(-EINVAL);
    return fail_with(follow_exec(&(struct exec){fd, "", arguments, environment, AT_EMPTY_PATH}));
}

static _Noreturn void on_exit_call(int status)
{
    calls_count_replaced(REPLACED_EXIT);
    if (owns_session()) {
        if (agent_session->has_unflushed_stacks || agent_session->has_children || agent_session->slot_count > 1)
            hub_call(CALL_EXITING, agent_session->has_children, NULL);
        struct agent_thread *thread = thread_current();
        if (thread)
            write_farewell(thread, RECORD_EXIT, (uint32_t)status);
    }
    for (;;)
        SYSCALL(exit_group, status);
}

/* dlopen has no hook: it looks at its caller to find the search path. */
HOOK int dlclose(void *handle) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    if (!session_is_live())
        return NEXT(dlclose)(handle);
    flush_stacks();
    int result = NEXT(dlclose)(handle);
    struct agent_thread *thread = thread_current();
    if (thread && thread_spare_room(thread))
        record_write(thread, RECORD_UNLOADED, 0, (struct bytes){0});
    return result;
}

/* A program that is about to give itself a seccomp filter nearly always comes here first. */
HOOK int prctl(int option, ...) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    if ((option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS) && owns_session()) {
        struct agent_thread *thread = thread_current();
        timer_stop_all();
        flush_stacks();
        if (thread)
            record_write(thread, RECORD_RETIRED, 0, (struct bytes){0});
        seat_find();
        agent_is_retired = true;
    }
    unsigned long arguments[4];
    va_list list;
    va_start(list, option);
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        arguments[i] = va_arg(list, unsigned long);
    va_end(list);
    if ((option == PR_SET_SECCOMP && arguments[0] == SECCOMP_MODE_STRICT) ||
        (option == PR_SET_TSC && arguments[0] == PR_TSC_SIGSEGV))
        probes_lose_clock();
    return NEXT(prctl)(option, arguments[0], arguments[1], arguments[2], arguments[3]);
}

void hook_process(const struct preload *preload)
{
    own_preload = preload;
    errno_location = symbol_in_libc("__errno_location").address;
    const struct replacement replacements[] = {
        {symbol_in_libc("execve"), (uint64_t)on_execve},
        {symbol_in_libc("execveat"), (uint64_t)on_execveat},
        {symbol_in_libc("fexecve"), (uint64_t)on_fexecve},
        {symbol_in_libc("_exit"), (uint64_t)on_exit_call},
    };
    if (errno_location)
        replace_functions(replacements, COUNT_OF(replacements));
}
