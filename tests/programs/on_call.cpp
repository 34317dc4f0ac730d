/* A program to put probes into while it runs. It prints its ID, obeys lines of the form "ORDER [NUMBER]" from stdin
 * (see ORDERS), and answers each with "done". It aborts if anything goes wrong. */
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

/* Reads a byte, by a system call within its first five bytes. */
extern "C" long parked(long fd, char *byte, long size);
__asm__(".pushsection .text\n.p2align 4\n.type parked, @function\nparked:\n.cfi_startproc\n"
        "xor %eax, %eax\nsyscall\nadd $41, %rax\nret\n.cfi_endproc\n.size parked, . - parked\n.popsection");

/* NOLINTBEGIN(cert-err52-cpp, cert-err58-cpp): longjmp is under test, and the table of orders throws nothing. */
namespace
{

const long ANSWER = 42;

int gate[2];
int handler_gate[2];
pthread_t holder;
volatile pid_t holder_tid;
volatile bool is_in_handler;
std::jmp_buf way_out;
char **arguments;

void check(bool holds)
{
    if (!holds)
        abort();
}

pthread_t start_thread(void *(*run)(void *), long number)
{
    pthread_t thread;
    check(pthread_create(&thread, nullptr, run, reinterpret_cast<void *>(number)) == 0);
    return thread;
}

long join(pthread_t thread)
{
    void *result;
    check(pthread_join(thread, &result) == 0);
    return reinterpret_cast<long>(result);
}

KEEP long stride(long value)
{
    return value * 3 + 1;
}

KEEP long other(long value)
{
    return value * 5 + 1;
}

void repeat(long (*function)(long), long count)
{
    for (long i = 0; i < count; i++)
        check(function(i) % 2 != i % 2);
}

KEEP void nap(long ms)
{
    check(usleep(ms * 1000) == 0);
}

KEEP void recurse(long depth, long ms)
{
    if (depth > 1)
        recurse(depth - 1, ms);
    else
        nap(ms);
}

KEEP void fail()
{
    throw long{ANSWER};
}

KEEP void jump()
{
    std::longjmp(way_out, 1);
}

KEEP void quit(long ms)
{
    nap(ms);
    pthread_exit(nullptr);
}

KEEP void finish(long ms)
{
    spin(static_cast<double>(ms));
    exit(0);
}

KEEP long held()
{
    char byte;
    check(read(gate[0], &byte, 1) == 1);
    if (byte == 't')
        throw long{ANSWER};
    return ANSWER;
}

void *hold(void *is_parked)
{
    char byte;
    holder_tid = gettid();
    try {
        return reinterpret_cast<void *>(is_parked ? parked(gate[0], &byte, 1) : held());
    } catch (long thrown) {
        return reinterpret_cast<void *>(thrown);
    }
}

bool holder_reads()
{
    char text[64];
    snprintf(text, sizeof text, "/proc/self/task/%d/syscall", holder_tid);
    FILE *file = fopen(text, "r");
    bool reads = file && fgets(text, sizeof text, file) && strncmp(text, "0 ", 2) == 0;
    if (file)
        fclose(file);
    return reads;
}

void start_holder(long is_parked)
{
    holder_tid = 0;
    holder = start_thread(hold, is_parked);
    while (!holder_reads())
        usleep(1000);
}

void release(const char *byte)
{
    check(write(gate[1], byte, 1) == 1 && (!is_in_handler || write(handler_gate[1], byte, 1) == 1));
    check(join(holder) == ANSWER);
    is_in_handler = false;
}

void wait_in_handler(int /*unused*/)
{
    char byte;
    is_in_handler = true;
    check(read(handler_gate[0], &byte, 1) == 1);
}

void interrupt(long /*unused*/)
{
    check(signal(SIGUSR1, wait_in_handler) != SIG_ERR && pthread_kill(holder, SIGUSR1) == 0);
    while (!is_in_handler)
        usleep(1000);
}

void *run_strides(void *count)
{
    repeat(stride, reinterpret_cast<long>(count));
    return nullptr;
}

void run_threads(long count)
{
    for (int round = 0; round < 5; round++) {
        pthread_t threads[4];
        for (pthread_t &thread : threads)
            thread = start_thread(run_strides, count);
        for (pthread_t thread : threads)
            join(thread);
    }
}

void *run_quit(void *ms)
{
    quit(reinterpret_cast<long>(ms));
    return nullptr;
}

void run_fail(long count)
{
    for (long i = 0; i < count; i++) {
        try {
            fail();
        } catch (long thrown) {
            check(thrown == ANSWER);
        }
    }
}

void *storm(void * /*unused*/)
{
    for (;;) {
        run_fail(1);
        usleep(100);
    }
}

void run_jump(long count)
{
    for (volatile long i = 0; i < count; i = i + 1)
        if (setjmp(way_out) == 0)
            jump();
}

void run_child(long count)
{
    if (fork() == 0) {
        repeat(stride, count);
        _exit(0);
    }
    int status;
    check(wait(&status) > 0 && status == 0);
}

void run_plugin(long count)
{
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    check(plugin);
    for (long i = 0; i < count; i++)
        reinterpret_cast<void (*)()>(dlsym(plugin, "plugged"))();
}

void *idle(void * /*unused*/)
{
    epoll_event event;
    epoll_wait(epoll_create1(0), &event, 1, -1);
    abort();
}

void *serve(void * /*unused*/);

void retire(long /*unused*/)
{
    start_thread(serve, 0);
    puts("done");
    pthread_exit(nullptr);
}

const struct {
    const char *name;
    void (*obey)(long number);
} ORDERS[] = {
    {"stride", [](long count) { repeat(stride, count); }},
    {"other", [](long count) { repeat(other, count); }},
    {"threads", run_threads}, /* 20 of them */
    {"child", run_child},
    {"plugin", run_plugin},
    {"nap", nap},
    {"spin", [](long ms) { spin(static_cast<double>(ms)); }},
    {"recurse", [](long ms) { recurse(10, ms); }},
    {"fail", run_fail},
    {"jump", run_jump},
    {"quit", [](long ms) { join(start_thread(run_quit, ms)); }},
    {"finish", finish},
    {"hold", [](long) { start_holder(false); }},
    {"park", [](long) { start_holder(true); }},
    {"interrupt", interrupt},
    {"release", [](long) { release("r"); }},
    {"throw", [](long) { release("t"); }},
    {"storm", [](long) { start_thread(storm, 0); }},
    {"retire", retire},
    {"exec", [](long) { execv(arguments[0], arguments); }},
};

void *serve(void * /*unused*/)
{
    for (char line[64]; fgets(line, sizeof line, stdin); puts("done")) {
        const char *name = strtok(line, " \n");
        const char *number = strtok(nullptr, "\n");
        for (const auto &order : ORDERS)
            if (strcmp(name, order.name) == 0)
                order.obey(number ? strtol(number, nullptr, 10) : 0);
    }
    exit(0);
}

} // namespace
/* NOLINTEND(cert-err52-cpp, cert-err58-cpp) */

int main(int /*argc*/, char **argv)
{
    arguments = argv;
    setlinebuf(stdout);
    check(pipe(gate) == 0 && pipe(handler_gate) == 0);
    start_thread(idle, 0);
    printf("%d\n", getpid());
    serve(nullptr);
}
