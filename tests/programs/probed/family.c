/* Calls in children and across exec, and in programs that are hard on their tools. Each way makes 300 steps in all.
 * A second argument names the build of this program to run next. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ways.h"

static char **next(char *way)
{
    static char *arguments[3];
    arguments[0] = program_arguments[program_arguments[2] ? 2 : 0];
    arguments[1] = way;
    return arguments;
}

static void reap(void)
{
    int status;
    while (wait(&status) > 0)
        printf("child %d\n", status);
}

KEEP static void third(void)
{
    steps(100);
}

KEEP static pid_t split(pid_t (*how)(void))
{
    return how();
}

static pid_t raw_fork(void)
{
    return (pid_t)syscall(SYS_fork);
}

static void fork_by(pid_t (*how)(void))
{
    third();
    pid_t child = split(how);
    third();
    if (child == 0)
        _exit(0);
    reap();
}

static void forks(void)
{
    fork_by(fork);
}

static void forks_by_system_call(void)
{
    fork_by(raw_fork);
}

KEEP static void become(char **arguments)
{
    execve(arguments[0], arguments, (char *[]){NULL});
}

static void vforks(void)
{
    char **arguments = next("third");
    /* NOLINTBEGIN(clang-analyzer-*): that is what is tested. */
    if (vfork() == 0) {
        third();
        become(arguments);
        _exit(1);
    }
    /* NOLINTEND(clang-analyzer-*) */
    reap();
    third();
}

static void spawns(void)
{
    pid_t child;
    third();
    posix_spawn(&child, next("third")[0], NULL, NULL, next("third"), environ);
    reap();
    third();
}

/* The child's first probe comes after its own child's. */
static void forks_and_vforks(void)
{
    if (fork() == 0) {
        vforks();
        _exit(0);
    }
    reap();
}

static void execs_once(void)
{
    third();
    become(next("third"));
}

static void execs(void)
{
    become((char *[]){"/no/such/program", NULL});
    third();
    become(next("execs_once"));
}

static void execs_descriptor(void)
{
    third();
    char **arguments = next("execs_once");
    fexecve(open(arguments[0], O_RDONLY | O_CLOEXEC), arguments, environ);
}

static void daemonizes(void)
{
    third();
    if (daemon(0, 1) != 0)
        return;
    closefrom(3);
    usleep(50000);
    third();
    third();
}

static void limits_file_size(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
    if (fork() == 0)
        execs();
    reap();
}

static void enters_sandbox(void)
{
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    steps(300);
    syscall(SYS_exit, write(STDOUT_FILENO, "done\n", 5) != 5);
}

static void is_killed(void)
{
    steps(300);
    raise(SIGKILL);
}

static void execs_by_system_call(void)
{
    char **arguments = next("lingers");
    syscall(SYS_execve, arguments[0], arguments, environ);
}

static void lingers(void)
{
    usleep(100000);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_way(argv, (struct way[]){WAY(third),
                                        WAY(forks),
                                        WAY(forks_by_system_call),
                                        WAY(vforks),
                                        WAY(spawns),
                                        WAY(forks_and_vforks),
                                        WAY(execs_once),
                                        WAY(execs),
                                        WAY(execs_descriptor),
                                        WAY(daemonizes),
                                        WAY(limits_file_size),
                                        WAY(enters_sandbox),
                                        WAY(is_killed),
                                        WAY(execs_by_system_call),
                                        WAY(lingers),
                                        {0}});
}
