/* `timed FILE COMMAND...` runs the command, and writes to FILE its wall time and the CPU time that getrusage gives
 * for it and for this program, both in seconds. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double cpu_time(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    double start = now();
    pid_t child = fork();
    if (child == 0) {
        execvp(argv[2], argv + 2);
        perror(argv[2]);
        _exit(127);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child)
        return 1;
    double wall = now() - start;

    FILE *out = fopen(argv[1], "w");
    if (!out)
        return 1;
    fprintf(out, "%.9f %.6f\n", wall, cpu_time(RUSAGE_SELF) + cpu_time(RUSAGE_CHILDREN));
    return fclose(out) != 0 || status != 0;
}
