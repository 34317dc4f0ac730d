/* Calls of many shapes in one process. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <immintrin.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "ways.h"

static ucontext_t contexts[2];

KEEP static void yield(int self)
{
    swapcontext(&contexts[self], &contexts[!self]);
}

static void coroutine(void)
{
    for (;;) {
        step();
        yield(1);
    }
}

static void runs_coroutine(void)
{
    static char stack[65536];
    getcontext(&contexts[1]);
    contexts[1].uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&contexts[1], coroutine, 0);
    for (int i = 0; i < 100; i++)
        yield(0);
}

static void *load_plugin(void *path)
{
    for (int i = 0; i < 25; i++) {
        void *plugin = dlopen(path, RTLD_NOW);
        ((void (*)(void))dlsym(plugin, "plugin_step"))();
        dlclose(plugin);
    }
    return NULL;
}

static void loads_in_turn(void)
{
    for (int i = 0; i < 4; i++)
        load_plugin(i % 2 ? "./one.so" : "./two.so");
}

static void loads_from_threads(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, load_plugin, i % 2 ? "./one.so" : "./two.so");
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static void calls_libc(void)
{
    static const char *volatile text = "some text";
    for (long i = strtol(program_arguments[2], NULL, 10); i > 0; i--)
        effect = effect + (long)strlen(text) + getppid();
}

KEEP static long double mix(long double x, __m128d pair, double y, long a, long b, long c, long d, long e, long f,
                            long g)
{
    return x * pair[0] + pair[1] * y + (long double)(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g);
}

KEEP static __int128 widen(long x)
{
    return (__int128)x << 70 | x;
}

/* Enough of them to fill the ring, so that every path is taken. */
static void passes_everything(void)
{
    long double sum = 0;
    errno = EDOM;
    for (long i = 0; i < 100000; i++)
        sum += mix(i / 3.0L, (__m128d){0.5, 0.25}, 1.5, i, 2, 3, 4, 5, 6, 7) + (long double)widen(i);
    printf("%La %d\n", sum, errno);
}

KEEP static const char *echo(const char *text, int small, long large)
{
    effect = small + large;
    return text;
}

static void passes_strings(void)
{
    char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(page, 'x', 4096);
    mprotect(page + 4096, 4096, PROT_NONE);
    const char *texts[] = {"plain", "", "12345678", "\033[2J\"\n\xff", page, page + 4090, NULL, (char *)8, (char *)-1};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        echo(texts[i], -7, -(1L << 40));
    page[4095] = '\0';
    echo(page + 4092, -7, -(1L << 40));
}

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

KEEP static long long nap(void)
{
    long long start = now();
    usleep(20000);
    return now() - start;
}

/* Prints the time that its naps take, from inside and from outside. */
static void times_itself(void)
{
    long long inside = 0;
    long long start = now();
    for (int i = 0; i < 10; i++)
        inside += nap();
    printf("%lld %lld\n", inside, now() - start);
}

KEEP static void busy(double ms)
{
    for (long long end = thread_cpu_ns() + (long long)(ms * 1e6); thread_cpu_ns() < end;)
        steps(5000);
}

KEEP static void works_and_naps(void)
{
    busy(150);
    for (int i = 0; i < 5; i++)
        nap();
}

/* Each child is gone by the time that its samples are read. */
KEEP static void has_brief_children(void)
{
    for (int i = 0; i < 25; i++) {
        if (fork() == 0) {
            spin(3);
            busy(3);
            _exit(0);
        }
        wait(NULL);
    }
}

/* Waits for a line before its steps, and for another after them. */
static void steps_on_cue(void)
{
    step();
    puts("ready");
    getchar();
    steps(1000000);
    puts("stepped");
    getchar();
}

static inline __attribute__((always_inline)) void folded_away(void)
{
    effect = effect * 3;
}

/* No jump fits in it, and there is no padding in reach. In a program at a low address, the bytes that follow are of no
 * use as a displacement either. */
void cramped(void);
__asm__(".text\n.fill 200, 2, 0xc031\n.type cramped, @function\ncramped: ret\n.size cramped, 1\n"
        ".fill 200, 2, 0xc085");

static void calls_cramped(void)
{
    for (int i = 0; i < 100; i++) {
        cramped();
        folded_away();
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_way(argv, (struct way[]){WAY(runs_coroutine),
                                        WAY(loads_in_turn),
                                        WAY(loads_from_threads),
                                        WAY(calls_libc),
                                        WAY(passes_everything),
                                        WAY(passes_strings),
                                        WAY(times_itself),
                                        WAY(works_and_naps),
                                        WAY(has_brief_children),
                                        WAY(steps_on_cue),
                                        WAY(calls_cramped),
                                        {0}});
}
