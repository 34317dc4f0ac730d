#include "os/machine.h"

#include <fcntl.h>
#include <unistd.h>

#include "os/file.h"
#include "os/time.h"

void machine_list_cpus(cpu_list *cpus)
{
    SCOPED(buffer_deinit) struct buffer contents = {0};
    if (file_read(&contents, "/sys/devices/system/cpu/online")) {
        /* Such as "0-3,8". */
        for (char *at = (char *)buffer_text(&contents); *at >= '0' && *at <= '9'; at += *at == ',') {
            long first = strtol(at, &at, 10);
            long last = *at == '-' ? strtol(at + 1, &at, 10) : first;
            for (long cpu = first; cpu <= last; cpu++)
                vec_push(cpus, (int)cpu);
        }
    }
    if (cpus->count == 0)
        for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_CONF); cpu < MAX(count, 1); cpu++)
            vec_push(cpus, (int)cpu);
}

char *machine_cpu_model(void)
{
    /* The kernel writes this file as it is read, so asking for little spares it the other CPUs. */
    char text[512] = "";
    SCOPED_FD int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    const char *line = fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strstr(text, "model name") : NULL;
    const char *value = line ? strstr(line, ": ") : NULL;
    return value ? xmemdup(value + 2, strcspn(value + 2, "\n")) : xstrdup("");
}

uint64_t machine_tick(void)
{
    struct timespec resolution;
    return clock_getres(CLOCK_MONOTONIC_COARSE, &resolution) == 0 ? timespec_to_time(resolution) : 10 * MILLISECOND;
}

uint64_t machine_clock_offset(void)
{
    static const char LABEL[] = "monotonic";
    SCOPED(buffer_deinit) struct buffer contents = {0};
    char *at = file_read(&contents, "/proc/self/timens_offsets") ? strstr(buffer_text(&contents), LABEL) : NULL;
    if (!at)
        return 0;
    uint64_t seconds = (uint64_t)strtoll(at + strlen(LABEL), &at, 10);
    return seconds * SECOND + strtoull(at, NULL, 10);
}
