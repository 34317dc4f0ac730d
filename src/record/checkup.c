#include "record/checkup.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "inject/agent_errand.h"
#include "object/symbolizer.h"
#include "os/file.h"
#include "os/machine.h"
#include "os/process.h"
#include "record/engine.h"
#include "record/perf_events.h"

static void add(struct checkup *checkup, const char *feature, bool works, const char *detail, const char *remedy)
{
    vec_push(&checkup->findings,
             (struct finding){feature, works, xstrdup(detail), remedy && !works ? xstrdup(remedy) : NULL});
}

static void check_perf_features(struct checkup *checkup, const struct perf_events *events)
{
    SCOPED_FREE char *sizes = xformat("%zu KB for each of %zu CPUs, with %zu KB of stack in a sample",
                                      events->ring_size / KIB, events->cpus.count, events->copy_size / KIB);
    add(checkup, "sample rings", !events->is_cramped, sizes, "Raise the limit on locked memory: ulimit -l 8192");
    add(checkup, "kernel frames", events->sees_kernel,
        events->sees_kernel ? "system time is split by kernel function"
                            : "system time is counted, as one [kernel] frame",
        "Run sonde with sudo, or: sudo sysctl kernel.perf_event_paranoid=1");
    add(checkup, "build IDs", events->has_build_ids,
        events->has_build_ids ? "the kernel identifies each mapped file" : "mapped files are identified by their inode",
        "This needs Linux 5.12.");
}

static void check_perf(struct checkup *checkup)
{
    struct perf_events events;
    SCOPED(error_release) struct error *err = perf_events_open(&events, ENGINE_CHILDREN, MILLISECOND);
    checkup->can_record = !err;
    if (err) {
        add(checkup, "perf sampling", false, error_message(err), error_advice(err));
        return;
    }
    add(checkup, "perf sampling", true, "perf_event_open is allowed, and needs no hardware counters", NULL);
    check_perf_features(checkup, &events);
    perf_events_close(&events);
}

static void check_timer(struct checkup *checkup)
{
    SCOPED(error_release) struct error *err = timer_engine_check();
    SCOPED_FREE char *detail = xformat("%s, at up to %u Hz",
                                       checkup->can_record ? "--engine timer samples from inside the program"
                                                           : "sonde falls back to sampling from inside the program",
                                       (unsigned)(SECOND / machine_tick()));
    add(checkup, "timer sampling", !err, err ? error_message(err) : detail, err ? error_advice(err) : NULL);
    checkup->can_record |= !err;
}

static bool can_stop(pid_t pid)
{
    struct tracee tracee;
    long result = tracee_stop(&tracee, pid, pid, NULL);
    tracee_release(&tracee);
    return result == 0 || result == -EAGAIN;
}

/* Yama tells a process's own descendants from the rest, so one child tries it on the other. */
static bool sibling_can_stop(pid_t pid)
{
    pid_t sibling = fork();
    if (sibling == 0)
        _exit(can_stop(pid) ? 0 : 1);
    int status;
    return sibling > 0 && waitpid(sibling, &status, 0) == sibling && status == 0;
}

static void check_ptrace(struct checkup *checkup, pid_t child)
{
    SCOPED(error_release) struct error *denial = errand_explain(child, -EPERM);
    SCOPED_FREE char *no_entry = xformat("the timer engine and probes cannot enter them: %s", error_message(denial));
    SCOPED_FREE char *no_attach = xformat("the timer engine and probes cannot attach: %s", error_message(denial));
    const char *remedy = "Allow ptrace: with Docker, --cap-add SYS_PTRACE; with Yama, run sonde with sudo.";
    bool can_enter = can_stop(child);
    bool can_attach = sibling_can_stop(child);
    add(checkup, "static programs", can_enter, can_enter ? "ptrace gets the agent into them" : no_entry, remedy);
    add(checkup, "running programs", can_attach, can_attach ? "ptrace gets the agent into them (-p)" : no_attach,
        remedy);
}

static void check_child(struct checkup *checkup)
{
    pid_t child = fork();
    if (child == 0) {
        pause();
        _exit(0);
    }
    if (child < 0) {
        add(checkup, "child processes", false, strerror(errno), "Raise the limit on processes (ulimit -u).");
        return;
    }
    check_ptrace(checkup, child);
    int word;
    bool can_read = process_read_memory(child, (uintptr_t)&child, &word, sizeof word) == sizeof word;
    SCOPED_FD int pidfd = process_open(child);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    bool has_status = process_reaped_status(pidfd, &word);

    add(checkup, "deep stacks", can_read,
        can_read ? "frames beyond a sample's copy are read from the process" : "the memory of a child cannot be read",
        "Allow process_vm_readv: kernel.yama.ptrace_scope at most 1; with Docker, --cap-add SYS_PTRACE");
    add(checkup, "exit statuses", has_status,
        has_status ? "known for descendants too" : "unknown for descendants that are reaped at once",
        "This needs Linux 6.15.");
}

static bool has_source_lines(const struct process_mapping *mapping, uint64_t address)
{
    SCOPED(object_release) struct object *object = NULL;
    SCOPED(error_release) struct error *err = object_open(mapping->path, &object);
    if (err)
        return false;
    SCOPED(symbolizer_release) struct symbolizer *symbolizer = symbolizer_create(object);
    struct object_offset offset = {address - mapping->start + mapping->offset};
    return symbolizer_lookup(symbolizer, offset).items[0].line != 0;
}

static void check_libc(struct checkup *checkup)
{
    uint64_t address = (uintptr_t)&getppid;
    bool found = false;
    SCOPED(buffer_deinit) struct buffer maps = {0};
    struct process_mapping mapping;
    file_read(&maps, "/proc/self/maps");
    for (char *text = (char *)buffer_text(&maps); process_next_mapping(&text, &mapping);)
        if (address >= mapping.start && address < mapping.end)
            found = has_source_lines(&mapping, address);
    add(checkup, "libc's symbols", found,
        found ? "its inner functions, source lines and inlining are known" : "only its exported functions have names",
        "Install its debug files (on Debian and Ubuntu: sudo apt install libc6-dbg).");
}

static void check_debuginfod(struct checkup *checkup)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    bool is_set = urls && *urls;
    add(checkup, "debuginfod", is_set, is_set ? urls : "missing debug files are not fetched",
        "Set DEBUGINFOD_URLS to your distribution's server.");
}

void checkup_run(struct checkup *checkup)
{
    *checkup = (struct checkup){0};
    check_perf(checkup);
    check_timer(checkup);
    check_child(checkup);
    check_libc(checkup);
    check_debuginfod(checkup);
}

void checkup_deinit(struct checkup *checkup)
{
    vec_for(finding, &checkup->findings) {
        free(finding->detail);
        free(finding->remedy);
    }
    vec_deinit(&checkup->findings);
}
