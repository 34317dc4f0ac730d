/* Waits of every kind. Each waiter prints its name, and the nanoseconds that its call took. */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>
#include <unistd.h>

#include "spin.h"

enum { HOLD_US = 100000, THREADS = 4, ROUNDS = 200000 };

static struct {
    long before;
    pthread_mutex_t mutex;
} table = {.mutex = PTHREAD_MUTEX_INITIALIZER};
static pthread_mutex_t *mutex = &table.mutex;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spinlock;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore;
static mtx_t c11_mutex;
static atomic_int arrivals;
static long counter;
static const char *way;

#ifdef OLD_CONDITIONS
__asm__(".symver pthread_cond_wait, pthread_cond_wait@GLIBC_2.2.5");
__asm__(".symver pthread_cond_signal, pthread_cond_signal@GLIBC_2.2.5");
#endif

static int is(const char *name)
{
    return strcmp(way, name) == 0;
}

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static struct timespec after(clockid_t clock, long ms)
{
    struct timespec time;
    clock_gettime(clock, &time);
    long ns = time.tv_nsec + ms * 1000000;
    return (struct timespec){time.tv_sec + ns / 1000000000, ns % 1000000000};
}

static pthread_t start(void *(*function)(void *))
{
    pthread_t thread;
    assert(pthread_create(&thread, NULL, function, NULL) == 0);
    return thread;
}

static void linger(int count)
{
    while (arrivals < count)
        usleep(100);
    usleep(HOLD_US);
}

static void acquire(void)
{
    struct timespec far = after(is("clock") ? CLOCK_MONOTONIC : CLOCK_REALTIME, is("timeout") ? 50 : 100000);
    if (is("timed") || is("timeout"))
        assert(pthread_mutex_timedlock(mutex, &far) == (is("timed") ? 0 : ETIMEDOUT));
#ifdef __GLIBC__
    else if (is("clock"))
        assert(pthread_mutex_clocklock(mutex, CLOCK_MONOTONIC, &far) == 0);
#endif
    else if (is("c11"))
        assert(mtx_lock(&c11_mutex) == thrd_success);
    else if (is("read"))
        assert(pthread_rwlock_rdlock(&rwlock) == 0);
    else if (is("write"))
        assert(pthread_rwlock_wrlock(&rwlock) == 0);
    else if (is("spin"))
        assert(pthread_spin_lock(&spinlock) == 0);
    else if (is("semaphore"))
        assert(sem_wait(&semaphore) == 0);
    else if (is("barrier"))
        pthread_barrier_wait(&barrier);
    else if (is("condition") || is("retake") || is("cancel"))
        assert(pthread_cond_wait(&condition, mutex) == 0);
    else
        assert(pthread_mutex_lock(mutex) == 0);
}

KEEP static void *waiter(void *unused)
{
    if (is("condition") || is("retake") || is("cancel"))
        pthread_mutex_lock(mutex);
    arrivals++;
    long long before = now();
    acquire();
    printf("waiter %lld\n", now() - before);
    return unused;
}

/* It jumps to the unlock, so that it is not on the stack then. */
__attribute__((noipa)) static int holder(pthread_t *thread)
{
    if (is("c11"))
        mtx_lock(&c11_mutex);
    else if (is("read"))
        pthread_rwlock_wrlock(&rwlock);
    else if (is("write"))
        pthread_rwlock_rdlock(&rwlock);
    else if (is("spin"))
        pthread_spin_lock(&spinlock);
    else if (is("try"))
        assert(pthread_mutex_trylock(mutex) == 0);
    else
        pthread_mutex_lock(mutex);
    if (is("recursive"))
        assert(pthread_mutex_lock(mutex) == 0 && pthread_mutex_unlock(mutex) == 0);
    if (is("try"))
        assert(pthread_mutex_trylock(mutex) == EBUSY);
    if (is("checked"))
        assert(pthread_mutex_lock(mutex) == EDEADLK);
    if (thread) {
        *thread = start(waiter);
        linger(1);
    }
    if (thread && is("timeout"))
        pthread_join(*thread, NULL);
    if (is("c11"))
        return mtx_unlock(&c11_mutex);
    if (is("read") || is("write"))
        return pthread_rwlock_unlock(&rwlock);
    return is("spin") ? pthread_spin_unlock(&spinlock) : pthread_mutex_unlock(mutex);
}

KEEP static void contend(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, is("recursive") ? PTHREAD_MUTEX_RECURSIVE
                                           : is("checked") ? PTHREAD_MUTEX_ERRORCHECK
                                                           : PTHREAD_MUTEX_NORMAL);
    pthread_mutexattr_setrobust(&attributes, is("robust"));
    pthread_mutexattr_setpshared(&attributes, is("shared"));
    pthread_mutexattr_setprotocol(&attributes, is("inherit") ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE);
    pthread_mutex_init(mutex, &attributes);
    pthread_t thread;
    /* With LATE, the contention comes when the holder is on the fast path. */
    int rounds = getenv("LATE") ? 1000 : 1;
    while (rounds-- > 0)
        holder(rounds ? NULL : &thread);
    if (!is("timeout"))
        pthread_join(thread, NULL);
}

KEEP static void signaller(void)
{
    pthread_mutex_lock(mutex);
    pthread_cond_signal(&condition);
    if (is("retake"))
        usleep(2 * HOLD_US);
    pthread_mutex_unlock(mutex);
}

KEEP static void wake(void)
{
    pthread_t thread = start(waiter);
    linger(1);
    if (is("semaphore"))
        sem_post(&semaphore);
    else if (is("barrier"))
        pthread_barrier_wait(&barrier);
    else if (is("cancel"))
        pthread_cancel(thread);
    else
        signaller();
    pthread_join(thread, NULL);
}

static void *sleeper(void *unused)
{
    linger(1);
    return unused;
}

KEEP static void joiner(void)
{
    pthread_t thread = start(sleeper);
    arrivals++;
    long long before = now();
    pthread_join(thread, NULL);
    printf("joiner %lld\n", now() - before);
}

/* It outlasts the first. */
KEEP static void *second_reader(void *unused)
{
    pthread_rwlock_rdlock(&rwlock);
    arrivals++;
    linger(2);
    usleep(2 * HOLD_US);
    pthread_rwlock_unlock(&rwlock);
    return unused;
}

KEEP static void first_reader(void)
{
    pthread_rwlock_rdlock(&rwlock);
    pthread_t second = start(second_reader);
    while (!arrivals)
        usleep(100);
    way = "write";
    pthread_t thread = start(waiter);
    linger(2);
    pthread_rwlock_unlock(&rwlock);
    pthread_join(thread, NULL);
    pthread_join(second, NULL);
}

KEEP static void *hammer(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        if (i % 2 || pthread_mutex_trylock(mutex) != 0)
            pthread_mutex_lock(mutex);
        counter++;
        if (i % 50000 == 1)
            usleep(1000);
        pthread_mutex_unlock(mutex);
    }
    return unused;
}

KEEP static void crowd(int count)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < count; i++)
        threads[i] = start(hammer);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    assert(counter == (long)count * ROUNDS);
}

/* Two mutexes, one after the other at one address. */
KEEP static void reuse(void)
{
    mutex = malloc(sizeof(pthread_mutex_t));
    for (int i = 0; i < 2; i++, arrivals = 0)
        contend();
}

KEEP static void fleeting(void)
{
    for (int i = 0; i < 20; i++) {
        sem_t fresh;
        struct timespec soon = after(CLOCK_REALTIME, 1);
        sem_init(&fresh, 0, 0);
        assert(sem_timedwait(&fresh, &soon) == -1 && errno == ETIMEDOUT);
    }
}

int main(int argc, char **argv)
{
    way = argv[argc - 1];
    pthread_spin_init(&spinlock, 0);
    pthread_barrier_init(&barrier, NULL, 2);
    sem_init(&semaphore, 0, 0);
    mtx_init(&c11_mutex, mtx_plain);
    if (getenv("GATE")) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    if (is("semaphore") || is("barrier") || is("condition") || is("retake") || is("cancel"))
        wake();
    else if (is("join"))
        joiner();
    else if (is("readers"))
        first_reader();
    else if (is("crowd") || is("alone"))
        crowd(is("crowd") ? THREADS : 1);
    else if (is("fleeting"))
        fleeting();
    else if (is("reuse"))
        reuse();
    else
        contend();
    return 0;
}
