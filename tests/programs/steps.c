/* Does what its arguments say, in order:
 *   spin=MS  compute          pid     print the process ID      say=TEXT  print the text
 *   exit=N   exit             raise=N send itself a signal      read      wait for a line on stdin, or its end
 *   catch=N  count a signal   await   wait for the first one    count     print how many came
 *   daemon   go on in a grandchild that has left the session, and keeps only stdin */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

static volatile sig_atomic_t caught;

static void count_signal(int number)
{
    (void)number;
    caught++;
}

static void await_signal(void)
{
    while (!caught)
        usleep(1000);
}

static void skip_line(void)
{
    int c = 0;
    while (c != '\n' && c != EOF)
        c = getchar();
}

static void become_daemon(void)
{
    if (fork() != 0 || setsid() < 0 || fork() != 0)
        _exit(0);
    if (!freopen("daemon.out", "w", stdout) || !freopen("/dev/null", "w", stderr))
        _exit(1);
}

KEEP static void take_step(const char *verb, const char *argument)
{
    int number = (int)strtol(argument, NULL, 10);
    if (strcmp(verb, "spin") == 0)
        spin(number);
    else if (strcmp(verb, "pid") == 0)
        printf("%d\n", getpid());
    else if (strcmp(verb, "say") == 0)
        puts(argument);
    else if (strcmp(verb, "exit") == 0)
        _exit(number);
    else if (strcmp(verb, "raise") == 0)
        raise(number);
    else if (strcmp(verb, "read") == 0)
        skip_line();
    else if (strcmp(verb, "catch") == 0)
        signal(number, count_signal);
    else if (strcmp(verb, "await") == 0)
        await_signal();
    else if (strcmp(verb, "count") == 0)
        printf("%d\n", caught);
    else if (strcmp(verb, "daemon") == 0)
        become_daemon();
    else
        abort();
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char verb[16];
        size_t length = strcspn(argv[i], "=");
        snprintf(verb, sizeof verb, "%.*s", (int)length, argv[i]);
        take_step(verb, argv[i] + length + (argv[i][length] == '='));
        fflush(stdout);
    }
    return 0;
}
