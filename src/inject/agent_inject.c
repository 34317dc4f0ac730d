#include "inject/agent_inject.h"

#include <errno.h>

#include "inject/agent_errand.h"
#include "inject/agent_image.h"
#include "object/elf_file.h"
#include "os/file.h"
#include "os/process.h"
#include "os/system_call.h"
#include "os/time.h"

enum { MAX_ATTEMPTS = 20 };

struct visit {
    struct agents *agents;
    struct errand errand;
    struct agent_link *link;
    /* From the process's mappings, read while the thread was stopped. */
    bool is_link_mapped;
    int signal;
};

static bool uses_musl(const struct elf_file *program, const char *maps)
{
    const GElf_Phdr *loader = elf_file_segment(program, PT_INTERP);
    if (loader)
        return strstr(string_table_at(elf_file_range(program, loader->p_offset, loader->p_filesz), 0), "ld-musl-");
    /* A static program does not name its C library, but glibc and Go each leave a mark in it. */
    return !strstr(maps, "/" ARCH_GLIBC_LOADER) && !elf_file_section(program, ".note.ABI-tag") &&
           !elf_file_section(program, ".go.buildinfo");
}

/* musl resets glibc's signal when it makes a timer of its own, so that the next tick would be fatal. */
static int choose_signal(pid_t tid, const char *maps)
{
    SCOPED_FREE char *path = xformat("/proc/%d/exe", tid);
    SCOPED(elf_file_release) struct elf_file *program = NULL;
    SCOPED(error_release) struct error *err = elf_file_open(path, &program);
    return err || uses_musl(program, maps) ? WIRE_SIGNAL_MUSL : WIRE_SIGNAL_GLIBC;
}

static void read_mappings(struct visit *visit)
{
    SCOPED(buffer_deinit) struct buffer maps = {0};
    file_read(&maps, "/proc/%d/maps", visit->errand.tracee.tid);
    visit->signal = visit->link ? visit->link->signal : choose_signal(visit->errand.tracee.tid, buffer_text(&maps));
    struct process_mapping line;
    for (char *text = (char *)buffer_text(&maps); visit->link && process_next_mapping(&text, &line);)
        visit->is_link_mapped |= line.inode == visit->link->inode && strstr(line.path, WIRE_MEMFD_NAME);
}

static uint64_t signal_bit(const struct visit *visit)
{
    return UINT64_C(1) << (visit->signal - 1);
}

static void serve_other_processes(void *context)
{
    const struct visit *visit = context;
    agents_serve_probes(visit->agents, visit->errand.tracee.pid);
}

/* Call errand_end whatever this returns. */
static long begin_visit(struct visit *visit, struct agents *agents, pid_t pid, const pid_t *tids, size_t count)
{
    *visit = (struct visit){agents, .link = agents_find(agents, pid)};
    long result = errand_begin(&visit->errand, pid, tids, count, &(struct pastime){serve_other_processes, visit});
    if (result != 0)
        return result;
    read_mappings(visit);
    if (visit->link && !visit->is_link_mapped)
        return -ESTALE;
    /* With the signal blocked, the thread may be inside the agent's handler. */
    bool may_be_inside = visit->link && visit->errand.tracee.signal_mask & signal_bit(visit);
    return may_be_inside ? -EAGAIN : 0;
}

static long ask(struct visit *visit, enum agent_request request, long argument)
{
    const struct agent_link *link = visit->link;
    struct tracee *tracee = &visit->errand.tracee;
    return link->image ? agent_image_call(visit->agents->image, tracee, link->image, request, argument)
                       : tracee_call(tracee, link->shared->entry, 0, request, argument);
}

static void take_memfd(void *context, long number, long result)
{
    struct visit *visit = context;
    const struct tracee *tracee = &visit->errand.tracee;
    if (number == SYS_memfd_create && result >= 0 && !visit->link)
        visit->link =
            agent_link_open(tracee->pid, tracee->tid, (int)result, visit->agents->settings, visit->agents->hub);
}

static long open_link(struct visit *visit)
{
    struct agents *agents = visit->agents;
    struct tracee *tracee = &visit->errand.tracee;
    long address = agent_image_place(agents->image, tracee);
    if (address < 0)
        return address;
    tracee->on_syscall = take_memfd;
    tracee->context = visit;
    long result = agent_image_call(agents->image, tracee, (uint64_t)address, AGENT_OPEN, visit->signal);
    tracee->on_syscall = NULL;
    if (result != 0 || !visit->link) {
        if (visit->link)
            agent_link_destroy(visit->link);
        return result ? result : -EIO;
    }
    visit->link->image = (uint64_t)address;
    visit->link->signal = visit->signal;
    agents_add(agents, visit->link);
    return 0;
}

static long adopt(struct visit *visit, pid_t tid)
{
    pid_t inner = process_inner_tid(visit->link->pid, tid);
    if (!inner)
        return 0;
    if (inner != tid)
        id_map_set(&visit->link->tid_by_inner, (uint64_t)inner, (uint32_t)tid);
    return ask(visit, AGENT_ADOPT, inner);
}

struct error *agent_inject(struct agents *agents, pid_t pid, const pid_t *tids, size_t count)
{
    if (!agents_find(agents, pid))
        TRY(errand_check(pid));
    TRY(agents_open_image(agents));
    struct visit visit;
    long result = begin_visit(&visit, agents, pid, tids, count);
    if (result == 0 && !visit.link)
        result = open_link(&visit);
    for (size_t i = 0; result == 0 && i < count; i++)
        result = adopt(&visit, tids[i]);
    errand_end(&visit.errand);
    /* The caller knows these by their codes. */
    if (result == -EAGAIN || result == -ESRCH)
        return error_from_errno((int)-result, "the agent could not start");
    return result == 0 ? NULL : errand_explain(pid, result);
}

/* Whether a thread that has had a timer is neither in the handler, which runs with the signal blocked, nor on its way
 * there. */
static bool is_outside(const struct visit *visit, pid_t tid)
{
    pid_t pid = visit->link->pid;
    struct system_call call;
    SCOPED_FD int fd = system_call_open(tid);
    if (fd >= 0 && system_call_read(fd, &call) && call.number != SYSTEM_CALL_NONE) {
        SCOPED(buffer_deinit) struct buffer status = {0};
        file_read(&status, "/proc/%d/task/%d/status", pid, tid);
        return !(labelled_number(buffer_text(&status), "SigBlk:", 16) & signal_bit(visit));
    }
    struct tracee other;
    long result = tracee_stop(&other, pid, tid, NULL);
    tracee_release(&other);
    return result == -ESRCH || (result == 0 && !(other.signal_mask & signal_bit(visit)));
}

static bool is_image_idle(const struct visit *visit)
{
    vec_for(slot, &visit->link->slots)
        if (slot->tid > 0 && slot->tid != visit->errand.tracee.tid && !is_outside(visit, slot->tid))
            return false;
    return true;
}

static long try_withdrawal(struct agents *agents, pid_t pid)
{
    struct visit visit;
    long result = begin_visit(&visit, agents, pid, NULL, 0);
    if (result == 0)
        result = ask(&visit, AGENT_CLOSE, 0);
    /* Code that stays is found and used again by the next injection. */
    for (int attempt = 0; result == 0 && attempt < MAX_ATTEMPTS; attempt++) {
        if (is_image_idle(&visit)) {
            agent_image_remove(agents->image, &visit.errand.tracee, visit.link->image);
            break;
        }
    }
    errand_end(&visit.errand);
    return result;
}

void agent_withdraw(struct agents *agents, pid_t pid)
{
    const struct agent_link *link = agents_find(agents, pid);
    for (int attempt = 0; link && link->image && attempt < MAX_ATTEMPTS; attempt++) {
        if (try_withdrawal(agents, pid) != -EAGAIN)
            break;
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    }
    agents_drop(agents, pid);
}
