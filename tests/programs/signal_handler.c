/* The time is in main > interrupted > (raise) > handler > spin. With an argument, the handler has its own stack. */
#include <signal.h>
#include <stdlib.h>

#include "spin.h"

KEEP static void handler(int number)
{
    (void)number;
    spin(300);
}

KEEP static void interrupted(void)
{
    raise(SIGUSR1);
}

int main(int argc, char **argv)
{
    (void)argv;
    static char stack[256 * 1024];
    if (argc > 1 && sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) != 0)
        abort();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    interrupted();
    return 0;
}
