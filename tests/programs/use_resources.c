/* Uses known amounts: touches 64 MiB, writes 5,000,000 bytes, sleeps 50 times on each of 40 threads that then stay,
 * and computes for 200 ms. Then it prints a line, and waits for the end of its input. */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

enum { THREADS = 40, SLEEPS = 50, MEMORY = 64 << 20, WRITTEN = 5000000 };

static pthread_barrier_t all_have_slept;

static void *sleep_often(void *unused)
{
    for (int i = 0; i < SLEEPS; i++)
        usleep(1000);
    pthread_barrier_wait(&all_have_slept);
    pause();
    return unused;
}

int main(void)
{
    char *memory = mmap(NULL, MEMORY, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, MEMORY, MADV_NOHUGEPAGE);
    memset(memory, 1, MEMORY);
    if (write(open("/dev/null", O_WRONLY), memory, WRITTEN) != WRITTEN)
        return 1;

    pthread_barrier_init(&all_have_slept, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, sleep_often, NULL);
    }
    pthread_barrier_wait(&all_have_slept);
    spin(200);
    return write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, memory, 1) != 0;
}
