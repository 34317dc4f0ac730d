/* `peak_memory FILE COMMAND...` runs the command, and writes to FILE the peak resident size of that one process, in
 * KiB. wait4() would mix in its children's, so the process is stopped as it exits and asked through /proc. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static void copy_peak(pid_t pid, FILE *out)
{
    static const char key[] = "VmHWM:";
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", pid);
    FILE *status = fopen(line, "r");
    if (!status)
        return;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, key, strlen(key)) == 0)
            fputs(line + strlen(key), out);
    fclose(status);
}

int main(int argc, char **argv)
{
    FILE *out = argc > 2 ? fopen(argv[1], "we") : NULL;
    if (!out)
        return 2;
    pid_t child = fork();
    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
            execvp(argv[2], argv + 2);
        perror(argv[2]);
        _exit(127);
    }

    int status = 1;
    while (child > 0 && waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        ptrace(PTRACE_SETOPTIONS, child, NULL, (long)PTRACE_O_TRACEEXIT);
        if (status >> 16 == PTRACE_EVENT_EXIT)
            copy_peak(child, out);
        ptrace(PTRACE_CONT, child, NULL, (long)(WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status)));
    }
    return fclose(out) != 0 || status != 0;
}
