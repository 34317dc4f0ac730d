/* `ping_pong ROUNDS CPUS` passes a byte back and forth between two processes, which share one CPU or have one each.
 * A round has two waits. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Keeps to the allowed CPU with this index, if there are so many. */
static void pin(int index)
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed) && index-- == 0) {
            CPU_ZERO(&allowed);
            CPU_SET(cpu, &allowed);
            sched_setaffinity(0, sizeof allowed, &allowed);
        }
    }
}

int main(int argc, char **argv)
{
    int there[2];
    int back[2];
    if (argc != 3 || pipe(there) != 0 || pipe(back) != 0)
        return 2;
    pid_t child = fork();
    pin(child == 0 && argv[2][0] == '2');
    char byte = 0;
    for (long rounds = strtol(argv[1], NULL, 10); rounds > 0; rounds--) {
        if (child ? write(there[1], &byte, 1) + read(back[0], &byte, 1) != 2
                  : read(there[0], &byte, 1) + write(back[1], &byte, 1) != 2)
            return 1;
    }
    wait(NULL);
    return 0;
}
