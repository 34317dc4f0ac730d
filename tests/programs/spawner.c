/* Runs `./steps spin=100` three times: by fork, by vfork and by posix_spawn, each with an empty environment. */
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static char *const no_environment[] = {NULL};

static void become_steps(char *how)
{
    execve("./steps", (char *[]){"./steps", "spin=100", how, NULL}, no_environment);
    _exit(127);
}

int main(void)
{
    if (fork() == 0)
        become_steps("say=fork");
    wait(NULL);
    if (vfork() == 0)              // NOLINT(clang-analyzer-security.insecureAPI.vfork,bugprone-unsafe-functions)
        become_steps("say=vfork"); // NOLINT(clang-analyzer-unix.Vfork): it only calls execve and _exit.
    wait(NULL);
    posix_spawn(NULL, "./steps", NULL, NULL, (char *[]){"./steps", "spin=100", "say=spawn", NULL}, no_environment);
    wait(NULL);
    return 0;
}
