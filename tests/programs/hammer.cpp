/* Keeps a thread busy for each letter of its argument, and checks their results, until stdin ends:
 *   c computes   t throws   h starts threads   f forks and spawns   d loads a library   s is sent signals
 * The functions that they go through are called hot_*. */
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

/* Its first instructions are short and slow, so that threads are often found among them. */
extern "C" unsigned long hot_slow(unsigned long value);
__asm__(".pushsection .text\n.p2align 4\n.type hot_slow, @function\nhot_slow:\n.cfi_startproc\n"
        "pause\npause\nlea 7(%rdi), %rax\nret\n.cfi_endproc\n.size hot_slow, . - hot_slow\n.popsection");

namespace
{

std::atomic<long> faults;
std::atomic<bool> must_stop;

KEEP unsigned long hot_leaf(unsigned long value, double factor)
{
    return hot_slow(value) + static_cast<unsigned long>(factor * 2);
}

KEEP unsigned long hot_sum(unsigned long depth)
{
    return depth ? hot_leaf(hot_sum(depth - 1), 1.5) : 0;
}

bool compute()
{
    return hot_sum(20) == 200;
}

KEEP void hot_throw(int depth)
{
    if (depth == 0)
        throw hot_sum(2);
    hot_throw(depth - 1);
}

bool throw_and_catch()
{
    try {
        hot_throw(3);
    } catch (unsigned long thrown) {
        return thrown == 20;
    }
    return false;
}

bool start_thread()
{
    pthread_t thread;
    void *result = nullptr;
    auto run = [](void *right) { return compute() ? right : nullptr; };
    return pthread_create(&thread, nullptr, run, &thread) == 0 && pthread_join(thread, &result) == 0 && result;
}

bool has_succeeded(pid_t child)
{
    int status;
    return waitpid(child, &status, 0) == child && status == 0;
}

bool start_children()
{
    pid_t child = fork();
    if (child == 0)
        _exit(!compute());
    char name[] = "true";
    char *command[] = {name, nullptr};
    return has_succeeded(child) && posix_spawn(&child, "/bin/true", nullptr, nullptr, command, environ) == 0 &&
           has_succeeded(child);
}

bool load_library()
{
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    if (plugin)
        reinterpret_cast<void (*)()>(dlsym(plugin, "plugged"))();
    return plugin && dlclose(plugin) == 0;
}

bool take_signals()
{
    signal(SIGUSR1, [](int) { faults += !compute(); });
    sigevent event = {};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGUSR1;
    event._sigev_un._tid = gettid();
    timer_t timer;
    itimerspec period = {{0, 100000}, {0, 100000}};
    bool is_right =
        timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_settime(timer, 0, &period, nullptr) == 0;
    while (!must_stop)
        is_right &= compute();
    return is_right;
}

void *work(void *letter)
{
    static const char LETTERS[] = "cthfds";
    static bool (*const JOBS[])() = {compute,        throw_and_catch, start_thread,
                                     start_children, load_library,    take_signals};
    while (!must_stop)
        faults += !JOBS[strchr(LETTERS, *static_cast<char *>(letter)) - LETTERS]();
    return nullptr;
}

} // namespace

int main(int /*argc*/, char **argv)
{
    pthread_t threads[64];
    size_t count = strlen(argv[1]);
    for (size_t i = 0; i < count; i++)
        faults += pthread_create(&threads[i], nullptr, work, &argv[1][i]) != 0;
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    char byte;
    faults += read(STDIN_FILENO, &byte, 1) != 0;
    must_stop = true;
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], nullptr);
    printf("%ld faults\n", faults.load());
}
