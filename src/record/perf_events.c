#include "record/perf_events.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/perf_registers.h"
#include "os/file.h"
#include "os/process.h"
#include "os/time.h"
#include "record/burst.h"
#include "record/perf_record.h"

#define MAX_RING_SIZE (2 * MIB)
#define MIN_RING_SIZE (16 * KIB)
/* The rings of all CPUs together, unless that would make them smaller than what the kernel grants anyone. */
#define RINGS_BUDGET (16 * MIB)
#define USUAL_RING_SIZE (256 * KIB)
#define MAX_COPY_SIZE (63 * KIB) /* a whole sample must stay under 64 KiB */
#define MIN_COPY_SIZE (2 * KIB)

enum { THIS_THREAD = 0, EVERY_TASK = -1 };

static size_t ring_size_for(const struct perf_events *events, enum perf_role role)
{
    return role == PERF_TASKS ? CLAMP(events->ring_size / 4, 8 * KIB, 128 * KIB) : events->ring_size;
}

static void describe_sampling(const struct perf_events *events, enum perf_role role, struct perf_event_attr *attr)
{
    attr->config = events->scope == ENGINE_MACHINE ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_TASK_CLOCK;
    attr->exclude_idle = events->scope == ENGINE_MACHINE;
    attr->sample_type = PERF_SAMPLING_FIELDS;
    attr->sample_period =
        role == PERF_BURST && events->fixed_burst_period ? events->fixed_burst_period : events->period;
    attr->sample_regs_user = ARCH_PERF_REGISTER_MASK;
    /* Bursts fill the ring faster, and are for young tasks, whose stacks are shallow. */
    attr->sample_stack_user =
        (uint32_t)(role == PERF_BURST ? MAX(events->copy_size / 2, MIN_COPY_SIZE) : events->copy_size);
    attr->exclude_callchain_user = 1;
    attr->exclude_callchain_kernel = !events->sees_kernel;
    attr->context_switch = 1;
    attr->wakeup_watermark = (uint32_t)(events->ring_size / 4);
}

static struct perf_event_attr describe(const struct perf_events *events, enum perf_role role)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_COMMON_FIELDS,
        .sample_id_all = 1,
        .disabled = role != PERF_TASKS || events->scope == ENGINE_CHILDREN,
        .inherit = events->scope != ENGINE_MACHINE,
        .enable_on_exec = role != PERF_BURST && events->scope == ENGINE_CHILDREN,
        .exclude_kernel = !events->sees_kernel,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = 1,
    };
    if (role == PERF_TASKS) {
        attr.task = attr.comm = attr.comm_exec = attr.mmap = attr.mmap2 = 1;
        attr.build_id = events->has_build_ids;
    } else {
        describe_sampling(events, role, &attr);
    }
    return attr;
}

static int open_event(struct perf_event_attr *attr, pid_t tid, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static struct error *explain_refusal(int code)
{
    struct error *err = error_from_errno(code, "perf_event_open");
    if (code == EMFILE)
        return error_advise(err, "Raise the limit on open files (ulimit -n).");
    if (code == ENOSYS || code == ENOENT || code == ENODEV || code == EINVAL || code == EOPNOTSUPP)
        return error_advise(err, "This kernel or sandbox has no perf events, or is older than Linux 4.3.");

    long paranoia = file_read_number("/proc/sys/kernel/perf_event_paranoid", 2);
    if (code == EACCES && paranoia > 2)
        return error_advise(
            err, "kernel.perf_event_paranoid is %ld. Allow it with: sudo sysctl kernel.perf_event_paranoid=2",
            paranoia);
    SCOPED(buffer_deinit) struct buffer status = {0};
    if (file_read(&status, "/proc/self/status") && labelled_number(buffer_text(&status), "Seccomp:", 10))
        return error_advise(err, "A seccomp filter denies it. With Docker, allow it with: --cap-add PERFMON");
    return err;
}

/* Opens an event that is not inherited, giving up the features that are refused. It stays open for a second reason:
 * with it a child's events are no clone of ours, so the kernel never hands our originals to the child. */
static struct error *open_anchor(struct perf_events *events)
{
    events->sees_kernel = events->has_build_ids = true;
    for (;;) {
        struct perf_event_attr attr = describe(events, PERF_TASKS);
        attr.inherit = attr.enable_on_exec = 0;
        attr.disabled = 1;
        events->anchor_fd = open_event(&attr, THIS_THREAD, events->cpus.items[0]);
        if (events->anchor_fd >= 0)
            return NULL;
        if ((errno == EACCES || errno == EPERM) && events->sees_kernel)
            events->sees_kernel = false;
        else if (errno == EINVAL && events->has_build_ids)
            events->has_build_ids = false;
        else
            return explain_refusal(errno);
    }
}

static struct error *open_rings(struct perf_events *events, enum perf_role role)
{
    struct perf_event_attr attr = describe(events, role);
    attr.disabled = 1;
    for (size_t i = 0; i < events->cpus.count; i++) {
        int fd = open_event(&attr, THIS_THREAD, events->cpus.items[i]);
        if (fd < 0)
            return explain_refusal(errno);
        if (events->scope == ENGINE_CHILDREN)
            vec_push(&events->fds[role], fd);
        else
            vec_push(&events->ring_owners, fd);
        struct perf_ring ring;
        if (!perf_ring_map(&ring, fd, (uint32_t)events->cpus.items[i], ring_size_for(events, role)))
            return error_from_errno(errno == EPERM ? ENOMEM : errno, "cannot map a perf ring");
        vec_push(&events->rings, ring);
        vec_push(&events->ring_fds, (struct pollfd){.fd = fd, .events = POLLIN});
    }
    return NULL;
}

static struct error *explain_machine_refusal(int code)
{
    return error_advise(error_from_errno(code, "cannot record the whole machine"),
                        "Run sonde with sudo, or allow it with: sudo sysctl kernel.perf_event_paranoid=0");
}

/* Opens events that write into the rings that there are. */
static struct error *open_role(struct perf_events *events, enum perf_role role, pid_t tid)
{
    struct perf_event_attr attr = describe(events, role);
    const struct pollfd *rings = events->ring_fds.items + (role == PERF_TASKS ? events->cpus.count : 0);
    for (size_t i = 0; i < events->cpus.count; i++) {
        int fd = open_event(&attr, tid, events->cpus.items[i]);
        if (fd < 0)
            return tid == EVERY_TASK && (errno == EACCES || errno == EPERM) ? explain_machine_refusal(errno)
                                                                            : explain_refusal(errno);
        vec_push(&events->fds[role], fd);
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, rings[i].fd) != 0)
            return error_from_errno(errno, "cannot share a perf ring");
    }
    return NULL;
}

/* The thread's exit is reported before any sample can be taken. */
struct error *perf_events_add_thread(struct perf_events *events, pid_t tid, bool with_bursts)
{
    TRY(open_role(events, PERF_TASKS, tid));
    TRY(open_role(events, PERF_STEADY, tid));
    return with_bursts ? open_role(events, PERF_BURST, tid) : NULL;
}

static void close_roles(struct perf_events *events)
{
    vec_for(ring, &events->rings)
        perf_ring_unmap(ring);
    vec_deinit(&events->rings);
    vec_deinit(&events->ring_fds);
    vec_for(fd, &events->ring_owners)
        fd_close(fd);
    vec_deinit(&events->ring_owners);
    for (size_t role = 0; role < PERF_ROLE_COUNT; role++) {
        vec_for(fd, &events->fds[role])
            fd_close(fd);
        vec_deinit(&events->fds[role]);
    }
}

static struct error *open_roles(struct perf_events *events)
{
    /* A ring should hold the samples of 32 ms, which is about as long as a busy machine keeps the recorder waiting. */
    size_t samples = MAX(32 * MILLISECOND / events->period, 8);
    size_t copy_size = CLAMP(events->ring_size / samples, 8 * KIB, MAX_COPY_SIZE);
    events->copy_size = MIN(copy_size, events->ring_size / 8) & ~(size_t)7;
    TRY(open_rings(events, PERF_STEADY));
    TRY(open_rings(events, PERF_TASKS));
    if (events->scope == ENGINE_MACHINE)
        return perf_events_add_thread(events, EVERY_TASK, false);
    return events->scope == ENGINE_CHILDREN ? open_role(events, PERF_BURST, THIS_THREAD) : NULL;
}

/* What other processes of this user have locked counts too, so the only way to know what fits is to try. */
static struct error *open_fitting(struct perf_events *events)
{
    events->ring_size = events->period < MILLISECOND ? 2 * MAX_RING_SIZE : MAX_RING_SIZE;
    while (events->ring_size > USUAL_RING_SIZE && events->ring_size * events->cpus.count > RINGS_BUDGET)
        events->ring_size /= 2;
    for (;; events->ring_size /= 2) {
        events->is_cramped |= events->ring_size < USUAL_RING_SIZE;
        struct error *err = open_roles(events);
        if (!err || error_code(err) != ENOMEM)
            return err;
        if (events->ring_size == MIN_RING_SIZE)
            return error_advise(err, "Raise the limit on locked memory (ulimit -l), or stop other profilers.");
        error_destroy(err);
        close_roles(events);
    }
}

struct error *perf_events_open(struct perf_events *events, enum engine_scope scope, uint64_t period)
{
    *events = (struct perf_events){scope, .period = period, .anchor_fd = -1};
    events->fixed_burst_period = scope == ENGINE_PROCESS ? burst_usual_period(period) : 0;
    machine_list_cpus(&events->cpus);
    struct error *err = open_anchor(events);
    if (!err)
        err = open_fitting(events);
    if (err)
        perf_events_close(events);
    return err;
}

void perf_events_close(struct perf_events *events)
{
    close_roles(events);
    fd_close(&events->anchor_fd);
    vec_deinit(&events->cpus);
}

void perf_events_enable(struct perf_events *events, enum perf_role role, bool on)
{
    vec_for(fd, &events->fds[role])
        ioctl(*fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void perf_events_set_burst_period(struct perf_events *events, uint64_t period)
{
    vec_for(fd, &events->fds[PERF_BURST])
        ioctl(*fd, PERF_EVENT_IOC_PERIOD, &period);
}
