#include "os/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "os/file.h"
#include "os/time.h"

/* From the kernel's sched.h; /proc shows them as they are. */
enum { TASK_FLAG_EXITING = 0x4, TASK_FLAG_KERNEL_THREAD = 0x200000 };

size_t process_read_memory(pid_t pid, uint64_t address, void *data, size_t size)
{
    struct iovec local = {data, size};
    struct iovec remote = {(void *)address, size};
    ssize_t count = process_vm_readv(pid, &local, 1, &remote, 1, 0);
    if (count < 0 && (errno == EPERM || errno == ENOSYS)) {
        /* Containers filter the call out. The file asks for the same right, and is only slower. */
        SCOPED_FREE char *path = xformat("/proc/%d/mem", pid);
        SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
        count = fd < 0 ? -1 : pread(fd, data, size, (off_t)address);
    }
    return count < 0 ? 0 : (size_t)count;
}

bool process_cpu_time(pid_t pid, uint64_t *time)
{
    /* What clock_getcpuclockid gives, without its system call. */
    clockid_t clock = (clockid_t)(~(unsigned)pid << 3 | 2);
    *time = clock_read(clock);
    return *time != 0;
}

bool process_parse_status(const char *text, struct process_status *status)
{
    /* The name may hold anything, parentheses too. */
    const char *open = strchr(text, '(');
    const char *close = strrchr(text, ')');
    if (!open || !close || close < open || close[1] != ' ' || !close[2])
        return false;
    *status = (struct process_status){.state = close[2]};
    snprintf(status->name, sizeof status->name, "%.*s", (int)(close - open - 1), open + 1);

    uint64_t fields[53] = {0}; /* numbered as in proc(5) */
    char *at = (char *)close + 3;
    for (size_t i = 4; i < COUNT_OF(fields); i++)
        fields[i] = strtoull(at, &at, 10);

    uint64_t tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    status->parent = (pid_t)fields[4];
    status->is_exiting = fields[9] & TASK_FLAG_EXITING;
    status->is_kernel_thread = fields[9] & TASK_FLAG_KERNEL_THREAD;
    status->has_reaped = fields[11] || fields[13] || fields[16] || fields[17];
    status->start = fields[22] * tick;
    status->minor_faults = fields[10];
    status->major_faults = fields[12];
    status->user_time = fields[14] * tick;
    status->system_time = fields[15] * tick;
    status->reaped_time = (fields[16] + fields[17]) * tick;
    status->threads = fields[20];
    status->resident_bytes = fields[24] * (uint64_t)getpagesize();
    status->is_hidden = fields[26] == 1;
    status->cpu = (uint32_t)fields[39];
    status->exit_status = (int)fields[52];
    return true;
}

bool process_read_status(pid_t pid, pid_t tid, struct process_status *status)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    bool found = tid ? file_read(&text, "/proc/%d/task/%d/stat", pid, tid) : file_read(&text, "/proc/%d/stat", pid);
    return found && process_parse_status(buffer_text(&text), status);
}

bool process_is_running(pid_t pid)
{
    struct process_status status;
    return process_read_status(pid, 0, &status) && (!status.is_exiting || status.threads > 1);
}

uint64_t labelled_number(const char *text, const char *label, int base)
{
    for (const char *at = strstr(text, label); at; at = strstr(at + 1, label))
        if (at == text || at[-1] == '\n')
            return strtoull(at + strlen(label), NULL, base);
    return 0;
}

bool process_handles_signal(pid_t pid, int signal)
{
    SCOPED(buffer_deinit) struct buffer contents = {0};
    if (!file_read(&contents, "/proc/%d/status", pid))
        return false;
    const char *text = buffer_text(&contents);
    return (labelled_number(text, "SigCgt:", 16) | labelled_number(text, "SigBlk:", 16)) >> (signal - 1) & 1;
}

pid_t process_inner_tid(pid_t pid, pid_t tid)
{
    SCOPED(buffer_deinit) struct buffer status = {0};
    if (!file_read(&status, "/proc/%d/task/%d/status", pid, tid))
        return 0;
    char *at = strstr(buffer_text(&status), "\nNSpid:");
    for (at = at ? strchr(at, ':') + 1 : NULL; at && *at == '\t';)
        tid = (pid_t)strtol(at, &at, 10);
    return tid;
}

static bool list_numbers(const char *path, pid_list *numbers)
{
    numbers->count = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        long number = strtol(entry->d_name, NULL, 10);
        if (number > 0)
            vec_push(numbers, (pid_t)number);
    }
    closedir(folder);
    return true;
}

bool process_list_threads(pid_t pid, pid_list *threads)
{
    SCOPED_FREE char *path = xformat("/proc/%d/task", pid);
    return list_numbers(path, threads);
}

bool process_list_all(pid_list *processes)
{
    return list_numbers("/proc", processes);
}

int process_open(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

bool process_reaped_status(int pidfd, int *status)
{
    /* The first published size of the kernel's struct pidfd_info, which older headers lack. */
    struct pidfd_answer {
        uint64_t mask;
        uint8_t unused[52];
        int32_t exit_status;
    };
    enum { WANT_EXIT = 1 << 3 };
    struct pidfd_answer answer = {.mask = WANT_EXIT};
    if (pidfd < 0 || ioctl(pidfd, _IOWR(0xff, 11, struct pidfd_answer), &answer) != 0 || !(answer.mask & WANT_EXIT))
        return false;
    *status = answer.exit_status;
    return true;
}

static char *skip_word(char *text)
{
    text += strspn(text, " ");
    return text + strcspn(text, " ");
}

bool process_next_mapping(char **text, struct process_mapping *mapping)
{
    char *at = strsep(text, "\n");
    if (!at || !*at)
        return false;
    mapping->start = strtoull(at, &at, 16);
    mapping->end = strtoull(at + (*at == '-'), &at, 16);
    mapping->is_executable = strnlen(at, 4) == 4 && at[3] == 'x';
    mapping->offset = strtoull(skip_word(at), &at, 16);
    mapping->inode = strtoull(skip_word(at), &at, 10);
    mapping->path = at + strspn(at, " ");
    return true;
}
