#include "record/perf_attach.h"

#include <errno.h>
#include <sys/resource.h>

/* A thread that is born while its parent has no events yet inherits none, so the list is read again. One that has
 * inherited them and gets a second set is only sampled twice as often. */
enum { MAX_ROUNDS = 4 };
/* Bursts are given up for processes that would need more descriptors than this. */
enum { PLENTY_OF_DESCRIPTORS = 4096, OWN_DESCRIPTORS = 32 };

static struct error *plan_descriptors(const struct perf_events *events, const pid_list *pids, bool *with_bursts)
{
    size_t threads = 0;
    struct process_status status;
    vec_for(pid, pids)
        threads += process_read_status(*pid, 0, &status) ? status.threads : 0;
    size_t per_role = threads * events->cpus.count;
    size_t others = OWN_DESCRIPTORS + events->ring_owners.count + pids->count;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    *with_bursts = 2 * per_role * PERF_ROLE_COUNT + others <= MIN(limit.rlim_cur, PLENTY_OF_DESCRIPTORS);
    if (2 * per_role + others <= limit.rlim_cur)
        return NULL;
    return error_advise(
        error_from_errno(EMFILE, "cannot attach to %zu threads on %zu CPUs", threads, events->cpus.count),
        "Raise the limit on open files: ulimit -n %zu", 2 * per_role + others);
}

/* Adds those of a process's threads that `attached` lacks. */
static struct error *attach_new_threads(struct perf_events *events, pid_t pid, bool with_bursts,
                                        struct id_map *attached, pid_list *order)
{
    SCOPED_VEC pid_list threads = {0};
    process_list_threads(pid, &threads);
    vec_for(tid, &threads) {
        if (id_map_get(attached, (uint64_t)*tid) != ID_NONE)
            continue;
        struct error *err = perf_events_add_thread(events, *tid, with_bursts);
        if (err && error_code(err) != ESRCH)
            return error_wrap(err, "cannot attach to process %d", pid);
        if (!err) {
            id_map_set(attached, (uint64_t)*tid, (uint32_t)pid);
            vec_push(order, *tid);
        }
        error_destroy(err);
    }
    return NULL;
}

struct error *perf_attach(struct perf_events *events, struct tasks *tasks, const pid_list *pids)
{
    bool with_bursts;
    TRY(plan_descriptors(events, pids, &with_bursts));
    SCOPED(id_map_deinit) struct id_map pid_by_tid = {0};
    SCOPED_VEC pid_list order = {0};
    for (size_t round = 0, before = SIZE_MAX; round < MAX_ROUNDS && before != order.count; round++) {
        before = order.count;
        vec_for(pid, pids)
            TRY(attach_new_threads(events, *pid, with_bursts, &pid_by_tid, &order));
    }
    if (order.count == 0)
        return error_create("cannot attach to process %d: it has exited", pids->items[0]);
    vec_for(tid, &order)
        tasks_discover(tasks, (pid_t)id_map_get(&pid_by_tid, (uint64_t)*tid), *tid, 0);
    return NULL;
}
