/* `touchy WAY` does something that a profiler inside the process could disturb, and prints what it sees. In each way,
 * most of the time is in spin, below the function of that name. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

enum { WORK_MS = 100 };

static pthread_t start_thread(void *(*run)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, NULL) != 0)
        abort();
    return thread;
}

KEEP static void waits_for_any_signal(void)
{
    sigset_t all;
    memset(&all, 0xff, sizeof all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    int fd = signalfd(-1, &all, SFD_NONBLOCK);
    int seen = 0;
    for (int i = 0; i < WORK_MS; i++) {
        struct signalfd_siginfo info;
        spin(1);
        seen += sigtimedwait(&all, NULL, &(struct timespec){0, 1000}) > 0 || errno != EAGAIN;
        seen += read(fd, &info, sizeof info) > 0;
    }
    printf("%d signals\n", seen);
}

KEEP static void resets_all_handlers(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    errno = EDOM;
    spin(WORK_MS);
    printf("errno %d\n", errno);
}

/* As Chromium's launcher does. */
KEEP static void resets_by_system_call(void)
{
    unsigned long action[4] = {0};
    unsigned long old[4] = {0};
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, action, NULL, sizeof(long));
    spin(WORK_MS);
    long result = syscall(SYS_rt_sigaction, 32, NULL, old, sizeof(long));
    printf("result %ld, handler %lx\n", result, old[0]);
    result = syscall(SYS_rt_sigaction, 32, 8L, NULL, sizeof(long));
    printf("result %ld, errno %d\n", result, errno);
}

static void *do_nothing(void *unused)
{
    return unused;
}

KEEP static void spin_on_deep_stack(void)
{
    volatile char room[200 * 1024] = {0};
    spin(2 * WORK_MS + room[0]);
}

/* More samples and more threads than a ring can tell of. */
static void stops_recorder(void)
{
    kill(getppid(), SIGSTOP);
    spin_on_deep_stack();
    for (int i = 0; i < 7000; i++)
        pthread_join(start_thread(do_nothing), NULL);
    kill(getppid(), SIGCONT);
    puts("done");
}

KEEP static void *outlives_main(void *unused)
{
    spin(WORK_MS);
    return unused;
}

static void leaves_main_thread(void)
{
    start_thread(outlives_main);
    pthread_exit(NULL);
}

static void *exec_by_system_call(void *unused)
{
    spin(WORK_MS);
    syscall(SYS_execve, "./touchy", (char *[]){"./touchy", "starts_c11_thread", NULL}, environ);
    return unused;
}

/* As Go does. */
static void execs_in_thread(void)
{
    pthread_join(start_thread(exec_by_system_call), NULL);
}

KEEP static void blocks_by_system_call(void)
{
    unsigned long all = ~0UL;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof all);
    spin(3 * WORK_MS);
    execl("./touchy", "touchy", "unblocks", NULL);
}

KEEP static void unblocks(void)
{
    unsigned long none = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, NULL, sizeof none);
    puts("alive");
}

KEEP static void busy_handler(int number)
{
    volatile char room[2048] = {0};
    spin(WORK_MS + room[number]);
}

/* Just enough for one signal frame and the handler, above a guard page. */
static stack_t tight_stack(size_t size)
{
    char *memory = mmap(NULL, size + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory, 4096, PROT_NONE);
    return (stack_t){memory + 4096, 0, size};
}

KEEP static void has_small_signal_stack(void)
{
    stack_t before;
    stack_t after;
    stack_t stack = tight_stack((size_t)sysconf(_SC_MINSIGSTKSZ) + 3072);
    spin(0);
    sigaltstack(&stack, &before);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = busy_handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    sigaltstack(NULL, &after);
    printf("had none: %d, has its own: %d\n", before.ss_flags == SS_DISABLE, after.ss_sp == stack.ss_sp);
}

KEEP static void on_tiny_stack(void)
{
    spin(WORK_MS);
}

KEEP static void runs_coroutine(void)
{
    static ucontext_t home;
    static ucontext_t coroutine;
    spin(0);
    getcontext(&coroutine);
    coroutine.uc_stack = tight_stack(1024);
    coroutine.uc_link = &home;
    makecontext(&coroutine, on_tiny_stack, 0);
    swapcontext(&home, &coroutine);
    puts("back");
}

static void say(void *text)
{
    puts(text);
}

static void *sleep_for_good(void *unused)
{
    pthread_cleanup_push(say, "cleaned up");
    pause();
    pthread_cleanup_pop(0);
    return unused;
}

KEEP static void cancels_threads(void)
{
    for (int i = 0; i < 3; i++) {
        void *result;
        pthread_t thread = start_thread(sleep_for_good);
        usleep(10000);
        pthread_cancel(thread);
        pthread_join(thread, &result);
        printf("cancelled: %d\n", result == PTHREAD_CANCELED);
        spin(WORK_MS / 3.0);
    }
    start_thread(sleep_for_good);
    printf("setuid: %d\n", setuid(getuid()));
}

KEEP static int in_c11_thread(void *unused)
{
    spin(WORK_MS);
    return unused ? 0 : 7;
}

static void starts_c11_thread(void)
{
    thrd_t thread;
    int result = 0;
    if (thrd_create(&thread, in_c11_thread, NULL) == thrd_success && thrd_join(thread, &result) == thrd_success)
        printf("result %d\n", result);
}

KEEP static void in_libc_thread(union sigval done)
{
    spin(4 * WORK_MS);
    sem_post(done.sival_ptr);
}

static void has_libc_start_thread(void)
{
    static sem_t done;
    timer_t timer;
    sem_init(&done, 0, 0);
    timer_create(CLOCK_MONOTONIC,
                 &(struct sigevent){{.sival_ptr = &done}, 0, SIGEV_THREAD, .sigev_notify_function = in_libc_thread},
                 &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL);
    printf("waited: %d\n", sem_wait(&done));
}

KEEP static void shows_environment(void)
{
    spin(WORK_MS / 5.0);
    size_t count = 0;
    for (char **entry = environ; *entry; entry++)
        count += strlen(*entry);
    printf("%zu bytes of environment, lowest free descriptor %d\n", count, dup(0));
}

static void in_child(void (*become)(char **arguments))
{
    if (fork() == 0) {
        become((char *[]){"./touchy", "shows_environment", NULL});
        _exit(1);
    }
    wait(NULL);
}

static void by_descriptor(char **arguments)
{
    fexecve(open(arguments[0], O_RDONLY | O_CLOEXEC), arguments, environ);
}

static void by_search(char **arguments)
{
    setenv("PATH", "/nowhere:.", 1);
    execvp("touchy", arguments);
}

static void with_huge_environment(char **arguments)
{
    static char *entries[5000];
    for (size_t i = 0; i + 1 < sizeof entries / sizeof entries[0]; i++)
        entries[i] = "A=b";
    pid_t pid;
    posix_spawn(&pid, arguments[0], NULL, NULL, arguments, entries);
    wait(NULL);
}

/* NOLINTBEGIN(cert-env33-c) */
static void starts_programs(void)
{
    char line[100] = "";
    printf("system: %d\n", system("./touchy shows_environment"));
    FILE *pipe = popen("./touchy shows_environment", "r");
    printf("popen: %s", fgets(line, sizeof line, pipe));
    pclose(pipe);
    in_child(by_descriptor);
    in_child(by_search);
    in_child(with_huge_environment);
    execl("./missing", "missing", NULL);
    printf("missing: %d\n", errno);
}
/* NOLINTEND(cert-env33-c) */

KEEP static void enters_sandbox(void)
{
    spin(WORK_MS);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0)
        puts("no sandbox");
    for (long i = 0; i < 300000000; i++)
        __asm__ volatile("");
    syscall(SYS_exit, write(STDOUT_FILENO, "alive\n", 6));
}

/* As a wild pointer might. */
static void overwrite_shared_memory(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[512]; fgets(line, sizeof line, maps);) {
        char *at;
        unsigned long start = strtoul(line, &at, 16);
        if (strstr(line, "memfd:sonde-agent"))
            memset((char *)start + 64, 0xa5, strtoul(at + 1, NULL, 16) - start - 64);
    }
    fclose(maps);
}

KEEP static void overwrites_agent(void)
{
    for (int i = 0; i < 10; i++) {
        overwrite_shared_memory();
        usleep(20000);
    }
    spin(WORK_MS);
    puts("alive");
}

int main(int argc, char **argv)
{
#define WAY(name)   \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } WAYS[] = {
        WAY(waits_for_any_signal),   WAY(resets_all_handlers),   WAY(blocks_by_system_call), WAY(unblocks),
        WAY(has_small_signal_stack), WAY(runs_coroutine),        WAY(cancels_threads),       WAY(starts_c11_thread),
        WAY(has_libc_start_thread),  WAY(shows_environment),     WAY(starts_programs),       WAY(overwrites_agent),
        WAY(enters_sandbox),         WAY(resets_by_system_call), WAY(stops_recorder),        WAY(execs_in_thread),
        WAY(leaves_main_thread)};
    setlinebuf(stdout);
    for (size_t i = 0; argc > 1 && i < sizeof WAYS / sizeof WAYS[0]; i++)
        if (strcmp(argv[1], WAYS[i].name) == 0)
            WAYS[i].run();
    return 0;
}
