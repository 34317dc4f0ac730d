/* Finds deadlocks without hooks, from the futex that each thread sleeps on: a glibc mutex names its owner, and a join
 * the thread that it waits for. A circle counts once two scans have seen it, and none of its threads has run between.
 */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "os/file.h"
#include "os/process.h"
#include "os/system_call.h"
#include "record/blocked.h"
#include "record/lock_state.h"

enum { MAX_SCANS = 8, MUTEX_HAS_WAITERS = 2, TOLD = ID_NONE - 1 };

/* The start of glibc's. */
struct mutex_head {
    uint32_t word;
    uint32_t count;
    pid_t owner;
    uint32_t users;
};

struct sleeper {
    struct thread *thread;
    pid_t inner_tid;
    struct lock_use use;
    pid_t awaited; /* an inner ID too */
    uint64_t switches;
    uint32_t next; /* the sleeper that it waits for, or ID_NONE */
    uint32_t walk;
};

typedef VEC(struct sleeper) sleeper_list;

static bool read_untimed_futex_wait(pid_t tid, struct system_call *call)
{
    SCOPED_FD int fd = system_call_open(tid);
    if (fd < 0 || !system_call_read(fd, call) || call->number != SYS_futex)
        return false;
    int command = (int)call->arguments[1] & FUTEX_CMD_MASK;
    return (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) && !call->arguments[3];
}

static bool read_sleeper(struct thread *thread, struct sleeper *sleeper)
{
    struct system_call call;
    struct mutex_head head;
    SCOPED(buffer_deinit) struct buffer status = {0};
    if (!read_untimed_futex_wait(thread->tid, &call) ||
        process_read_memory(thread->tid, call.arguments[0], &head, sizeof head) != sizeof head ||
        head.word != (uint32_t)call.arguments[2] || !file_read(&status, "/proc/%d/status", thread->tid))
        return false;
    bool is_mutex = ((int)call.arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT && head.word == MUTEX_HAS_WAITERS;
    bool is_join = !is_mutex && !(call.arguments[1] & FUTEX_PRIVATE_FLAG);
    *sleeper = (struct sleeper){thread,
                                process_inner_tid(thread->process->pid, thread->tid),
                                {call.arguments[0], .flags = is_mutex ? LOCK_MUTEX : LOCK_JOIN},
                                is_mutex ? head.owner : (pid_t)head.word,
                                labelled_number(buffer_text(&status), "voluntary_ctxt_switches:", 10)};
    return is_mutex ? head.users != 0 : is_join;
}

static sleeper_list list_sleepers(const struct process *process)
{
    sleeper_list sleepers = {0};
    SCOPED(id_map_deinit) struct id_map by_tid = {0};
    struct sleeper sleeper;
    vec_for(thread, &process->threads) {
        if (read_sleeper(*thread, &sleeper)) {
            id_map_set(&by_tid, (uint64_t)sleeper.inner_tid, (uint32_t)sleepers.count);
            vec_push(&sleepers, sleeper);
        }
    }
    vec_for(each, &sleepers)
        each->next = id_map_get(&by_tid, (uint64_t)each->awaited);
    return sleepers;
}

static bool is_seen_by_hooks(const struct lock_process *process, pid_t tid)
{
    vec_for(thread, &process->threads)
        if ((*thread)->hooked->tid == tid)
            return (*thread)->wait.lock;
    return false;
}

static void write_circle(struct lock_process *process, const struct sleeper *sleepers, uint32_t start, uint64_t time)
{
    uint32_t unknown = lock_hold_stack(process, NULL, &(struct lock_use){0});
    struct holder asker;
    size_t count = 0;
    deadlock_begin(process);
    uint32_t at = start;
    do {
        const struct sleeper *before = &sleepers[at];
        const struct sleeper *sleeper = &sleepers[at = before->next];
        struct blockage blockage = {.stack = unknown};
        blocked_capture(process->collector->context.recording, sleeper->thread, &blockage);
        asker = (struct holder){sleeper->thread->id, blockage.stack};
        if (lock_use_kind(&before->use) == LOCK_MUTEX)
            deadlock_write_part(process, DEADLOCK_HOLDS, (struct holder){asker.thread, unknown},
                                lock_find(process, &before->use, unknown));
        deadlock_write_part(process, DEADLOCK_WAITS, asker, lock_find(process, &sleeper->use, asker.stack));
        count++;
    } while (at != start);
    deadlock_write_event(process, time, asker);
    deadlock_tell(process, count);
}

static void examine_circle(struct lock_process *process, const struct sleeper *sleepers, uint32_t start, uint64_t time)
{
    uint64_t hash = 0;
    bool is_all_hooked = true;
    uint32_t at = start;
    do {
        const struct sleeper *sleeper = &sleepers[at];
        hash += (id_pair(sleeper->thread->id, (uint32_t)sleeper->switches) + sleeper->use.address) *
                UINT64_C(0x9e3779b97f4a7c15);
        is_all_hooked &= is_seen_by_hooks(process, sleeper->thread->tid);
        at = sleeper->next;
    } while (at != start);
    uint32_t first_scan = id_map_intern(&process->suspects, hash, process->scan_count);
    if (is_all_hooked || first_scan >= process->scan_count)
        return;
    id_map_set(&process->suspects, hash, TOLD);
    write_circle(process, sleepers, start, time);
}

void deadlocks_scan(struct lock_process *process, uint64_t time)
{
    const struct process *tasks =
        tasks_find_process(&process->collector->context.recording->tasks, process->hooked->pid);
    if (!process->hooked->was_running || !tasks || process->scan_count == MAX_SCANS)
        return;
    process->scan_count++;
    SCOPED_VEC sleeper_list sleepers = list_sleepers(tasks);
    for (uint32_t first = 0; first < sleepers.count; first++) {
        uint32_t at = first;
        for (; at != ID_NONE && !sleepers.items[at].walk; at = sleepers.items[at].next)
            sleepers.items[at].walk = first + 1;
        if (at != ID_NONE && sleepers.items[at].walk == first + 1)
            examine_circle(process, sleepers.items, at, time);
    }
}
