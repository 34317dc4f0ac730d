/* Prints the seconds that one reading of the time-stamp counter takes. */
#include <stdio.h>
#include <time.h>

enum { COUNT = 1000000 };

int main(void)
{
    struct timespec start;
    struct timespec end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (int i = 0; i < COUNT; i++)
        __asm__ volatile("rdtsc" : : : "rax", "rdx");
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    printf("%g\n", ((double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9) / COUNT);
    return 0;
}
