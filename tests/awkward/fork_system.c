/* Runs one share of work in each of three forked children, which leave by _exit, and one via system().
   Answer: the time is in main > do_share > step > burn; step is entered 1000 times in all. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

__attribute__((noipa)) unsigned long step(unsigned long x)
{
    return burn(x, 200000) ^ x;
}

__attribute__((noipa)) int do_share(unsigned long x)
{
    for (int i = 0; i < 250; i++)
        x = step(x);
    return (int)(x % 100);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        printf("shell child: %d\n", do_share(strtoul(argv[1], NULL, 10)));
        return 0;
    }
    for (int i = 1; i <= 3; i++) {
        int status;
        pid_t pid = fork();
        if (pid == 0)
            _exit(do_share(i));
        if (pid < 0 || waitpid(pid, &status, 0) != pid)
            return 1;
        printf("forked child %d: status %#x\n", i, status);
        fflush(stdout);
    }
    printf("system: %d\n", system("./prog 4")); // NOLINT(cert-env33-c): the shell is the point.
    return 0;
}
