#include "record/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/file.h"
#include "os/process.h"
#include "os/time.h"
#include "record/control.h"

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNALLED = 128 };

/* Otherwise the experiment could be opened as descriptor 2, and sonde's messages would land in it. The stand-ins close
 * at exec, so the command finds these descriptors as sonde did. */
static void occupy_standard_descriptors(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    fd_close(&fd);
}

struct error *launcher_init(struct launcher *launcher)
{
    static const int TAKEN[] = {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGALRM};
    *launcher = (struct launcher){0};
    occupy_standard_descriptors();

    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(TAKEN); i++)
        sigaddset(&signals, TAKEN[i]);
    for (int signal = 1; signal <= SIGRTMAX; signal++)
        if (control_owns_signal(signal))
            sigaddset(&signals, signal);
    launcher->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (launcher->signal_fd < 0)
        return error_from_errno(errno, "signalfd");
    /* A closed pipe or a limit on file size shows as a failed write. */
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &signals, &launcher->mask);
    /* With SIGCHLD ignored there would be no status to wait for. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &launcher->child_action);

    getrlimit(RLIMIT_NOFILE, &launcher->files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){launcher->files.rlim_max, launcher->files.rlim_max});
    return NULL;
}

void launcher_deinit(struct launcher *launcher)
{
    fd_close(&launcher->signal_fd);
}

static _Noreturn void become_command(const struct launcher *launcher, char *const *command, char *const *environment,
                                     int report_fd)
{
    setrlimit(RLIMIT_NOFILE, &launcher->files);
    sigaction(SIGCHLD, &launcher->child_action, NULL);
    sigprocmask(SIG_SETMASK, &launcher->mask, NULL);
    execvpe(command[0], command, environment);
    int code = errno;
    fd_write_all(report_fd, (struct bytes){(const uint8_t *)&code, sizeof code});
    _exit(STATUS_NOT_FOUND);
}

/* execvp also fails with EACCES when it merely could not search some folder of PATH. */
static bool is_on_path(const char *name)
{
    const char *path = getenv("PATH");
    SCOPED_FREE char *folders = xstrdup(path ? path : "/bin:/usr/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        SCOPED_FREE char *candidate = xformat("%s/%s", *folder ? folder : ".", name);
        if (access(candidate, F_OK) == 0)
            return true;
    }
    return false;
}

static struct error *explain_failed_exec(const char *name, int code, int *exit_status)
{
    bool is_path = strchr(name, '/');
    bool exists = is_path ? code != ENOENT || access(name, F_OK) == 0 : *name && is_on_path(name);
    *exit_status = exists && code != ENOENT ? STATUS_CANNOT_RUN : STATUS_NOT_FOUND;
    if (exists && code == ENOENT)
        return error_create("cannot run %s: its interpreter or loader is missing", name);
    if (exists || is_path)
        return error_from_errno(code, "cannot run %s", name);
    struct error *err = error_create("%s: command not found", name);
    return access(name, X_OK) == 0 ? error_advise(err, "To run the one in this folder, write ./%s", name) : err;
}

static struct error *explain_failed_start(const char *name, int code)
{
    struct error *err = error_from_errno(code, "cannot start %s", name);
    if (code == EMFILE)
        return error_advise(err, "Raise the limit on open files (ulimit -n).");
    return code == EAGAIN ? error_advise(err, "Raise the limit on processes (ulimit -u, or the cgroup's pids.max).")
                          : err;
}

static void open_gate(void *gate)
{
    fd_close(gate);
}

/* Returns in both processes, as fork does. */
static pid_t fork_with_escort(const struct escort *escort)
{
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) != 0)
        return -1;
    pid_t pid = fork();
    if (pid > 0)
        escort->run(escort->context, pid, open_gate, &gate[1]);
    fd_close(&gate[1]);
    char nothing;
    while (pid == 0 && read(gate[0], &nothing, 1) < 0 && errno == EINTR)
        continue;
    fd_close(&gate[0]);
    return pid;
}

struct error *launcher_start(struct launcher *launcher, char *const *command, char *const *environment,
                             int *exit_status)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return explain_failed_start(command[0], errno);
    SCOPED_FD int report_fd = ends[0];
    pid_t pid = launcher->escort.run ? fork_with_escort(&launcher->escort) : fork();
    if (pid == 0)
        become_command(launcher, command, environment, ends[1]);
    fd_close(&ends[1]);
    if (pid < 0)
        return explain_failed_start(command[0], errno);

    int code;
    if (TEMP_FAILURE_RETRY(read(report_fd, &code, sizeof code)) == sizeof code) {
        waitpid(pid, NULL, 0);
        return explain_failed_exec(command[0], code, exit_status);
    }
    launcher->pid = pid;
    return NULL;
}

bool launcher_has_zombie(const struct launcher *launcher)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)launcher->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0;
}

void launcher_reap(struct launcher *launcher)
{
    /* Its clock can be read for as long as it is a zombie. */
    process_cpu_time(launcher->pid, &launcher->own_cpu_time);
    struct rusage usage = {0};
    wait4(launcher->pid, &launcher->status, 0, &usage);
    launcher->user_time = timeval_to_time(usage.ru_utime);
    launcher->system_time = timeval_to_time(usage.ru_stime);
    launcher->has_ended = true;
}

int launcher_exit_status(const struct launcher *launcher)
{
    int status = launcher->status;
    return WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}
