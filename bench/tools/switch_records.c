/* `switch_records COMMAND...` runs the command with nothing but the kernel's context-switch records on, and throws
 * them away. It is the floor for anything that measures waiting this way. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_CPUS = 1024, RING_SIZE = 512 * 1024 };

static struct perf_event_mmap_page *open_ring(int cpu)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .context_switch = 1,
        .disabled = 1,
        .enable_on_exec = 1,
        .inherit = 1,
        .exclude_kernel = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    int fd = (int)syscall(SYS_perf_event_open, &attr, 0, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return mmap(NULL, (size_t)getpagesize() + RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

int main(int argc, char **argv)
{
    static struct perf_event_mmap_page *rings[MAX_CPUS];
    int count = (int)sysconf(_SC_NPROCESSORS_ONLN);
    if (argc < 2 || count > MAX_CPUS)
        return 2;
    for (int cpu = 0; cpu < count; cpu++) {
        rings[cpu] = open_ring(cpu);
        if (rings[cpu] == MAP_FAILED) {
            perror("perf ring");
            return 1;
        }
    }
    pid_t child = fork();
    if (child == 0) {
        execvp(argv[1], argv + 1);
        _exit(127);
    }
    int status = 1;
    while (child > 0 && waitpid(child, &status, WNOHANG) == 0) {
        usleep(4000);
        for (int cpu = 0; cpu < count; cpu++)
            rings[cpu]->data_tail = __atomic_load_n(&rings[cpu]->data_head, __ATOMIC_ACQUIRE);
    }
    return status != 0;
}
