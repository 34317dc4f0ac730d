/* Locks and unlocks with no contention, and prints the nanoseconds that a pair took in the median batch. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BATCHES = 200 };

static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spinlock;
static const char *way;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void run(long count)
{
    if (strcmp(way, "rwlock") == 0) {
        for (long i = 0; i < count; i++) {
            pthread_rwlock_rdlock(&rwlock);
            pthread_rwlock_unlock(&rwlock);
        }
    } else if (strcmp(way, "spinlock") == 0) {
        for (long i = 0; i < count; i++) {
            pthread_spin_lock(&spinlock);
            pthread_spin_unlock(&spinlock);
        }
    } else {
        for (long i = 0; i < count; i++) {
            pthread_mutex_lock(&mutex);
            pthread_mutex_unlock(&mutex);
        }
    }
}

static void *second_thread(void *unused)
{
    pause();
    return unused;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    way = argv[1];
    long pairs = strtol(argv[2], NULL, 10) / BATCHES;
    pthread_t thread;
    pthread_spin_init(&spinlock, 0);
    if (strcmp(way, "one-thread") != 0)
        pthread_create(&thread, NULL, second_thread, NULL);
    if (strcmp(way, "nested") == 0)
        pthread_mutex_lock(&outer);
    double times[BATCHES];
    for (int i = 0; i < BATCHES; i++) {
        double start = now();
        run(pairs);
        times[i] = (now() - start) / (double)pairs;
    }
    qsort(times, BATCHES, sizeof *times, compare);
    printf("%f\n", times[BATCHES / 2]);
    return 0;
}
