/* The desk of a process, and the seats of its threads. */
#include <asm/prctl.h>
#include <errno.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/entry.h"
#include "agent/heap.h"
#include "agent/hub.h"
#include "agent/io.h"
#include "agent/lock.h"
#include "agent/probe.h"
#include "agent/shared_memory.h"
#include "agent/stack.h"

enum { TID_TAKEN = -1, MAX_NAPS = 500, ROLL_CALLS_TO_FREE = 3, PLENTY_OF_SEATS = 16 };
/* Seats take at most this share of a limited address space. */
enum { ADDRESS_SPACE_SHARE = 4 };
enum { MUSL_TID_REACH = 96 };

static struct probe_session no_session;
static struct probe_session *_Atomic silenced_sessions;
struct probe_session *probe_session = &no_session;
struct agent_probes agent_probes;

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-*): the linker's names. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));
/* NOLINTEND(bugprone-reserved-identifier, readability-*) */

void probes_init(bool is_preloaded)
{
    uint64_t *routines = agent_probes.routines;
    routines[ROUTINE_COUNT] = (uint64_t)probe_count;
    routines[ROUTINE_TRACE] = (uint64_t)probe_trace;
    routines[ROUTINE_TRACE_VALUES] = (uint64_t)probe_trace_values;
    routines[ROUTINE_TIME] = (uint64_t)probe_time;
    routines[ROUTINE_HEAP] = (uint64_t)probe_heap;
    routines[ROUTINE_HEAP_SAMPLE] = (uint64_t)probe_heap_sample;
    routines[ROUTINE_HEAP_SAMPLE_FREE] = (uint64_t)probe_heap_sample_free;
    routines[ROUTINE_LOADER] = (uint64_t)probe_loader;
    routines[ROUTINE_LONGJMP] = (uint64_t)probe_longjmp;
    routines[ROUTINE_CANCEL] = (uint64_t)probe_cancel;
    routines[ROUTINE_EXECVE] = (uint64_t)probe_execve;
    routines[ROUTINE_VFORK] = (uint64_t)probe_vfork;
    routines[ROUTINE_FIND_OBJECT] = (uint64_t)probe_find_object;
    routines[ROUTINE_ITERATE_OBJECTS] = (uint64_t)probe_iterate_objects;
    routines[ROUTINE_IO] = (uint64_t)probe_io;
    routines[ROUTINE_LOCK] = (uint64_t)probe_lock;
    routines[ROUTINE_UNLOCK] = (uint64_t)probe_unlock;
    routines[ROUTINE_LOCK_WAIT] = (uint64_t)probe_lock_wait;
    routines[ROUTINE_LOCK_SIGNAL] = (uint64_t)probe_lock_signal;
    routines[ROUTINE_LOCK_FORGET] = (uint64_t)probe_lock_forget;
    agent_probes.address = (uint64_t)&agent_probes;
    agent_probes.seat_path =
        (struct seat_path){(uint64_t)&probe_session, offsetof(struct probe_session, seat_by_base), SEAT_HASH_FACTOR,
                           32 - SEAT_CACHE_BITS, offsetof(struct wire_seat, counts)};
    agent_probes.entry = (uint64_t)agent_enter;
    agent_probes.code_start = (uint64_t)__ehdr_start;
    agent_probes.code_end = (uint64_t)__etext;
    agent_probes.is_preloaded |= is_preloaded;
}

bool probes_were_used(void)
{
    return agent_probes.address;
}

static uint64_t own_limit(int resource)
{
    struct rlimit limit = {RLIM_INFINITY};
    SYSCALL(prlimit64, 0, resource, 0, (long)&limit);
    return limit.rlim_cur;
}

/* A write beyond the limit on file size would kill the process. A store is not held to it. */
static void store_state(int fd)
{
    hub_call(CALL_GROW, fd, NULL);
    if (SYSCALL(lseek, fd, 0, SEEK_END) < (long)sizeof agent_probes)
        return;
    long address = SYSCALL(mmap, 0, sizeof agent_probes, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    if (syscall_failed(address))
        return;
    __builtin_memcpy((void *)address, &agent_probes, sizeof agent_probes);
    kernel_unmap((void *)address, sizeof agent_probes);
}

void probes_offer_state(enum call_kind kind, int fd)
{
    if (own_limit(RLIMIT_FSIZE) < sizeof agent_probes)
        store_state(fd);
    else
        SYSCALL(pwrite64, fd, (long)&agent_probes, sizeof agent_probes);
    hub_call(kind, fd, NULL);
}

static void offer_desk(int fd)
{
    probes_offer_state(CALL_DESK, fd);
}

void probes_use_desk(struct probe_session *session, struct wire_desk *desk)
{
    stubs_publish(desk);
    session->desk = desk;
    session->pid = kernel_pid();
    session->base_source = desk->settings.can_read_thread_base ? BASE_BY_REGISTER
                           : agent_probes.is_preloaded         ? BASE_BY_POINTER
                                                               : BASE_BY_KERNEL;
    session->phase = DESK_OPEN;
}

void probes_forget_session(void)
{
    probe_session = &no_session;
}

static long open_desk(struct probe_session *session, bool is_watching)
{
    struct wire_desk *desk;
    long result =
        shared_memory_open(is_watching ? NULL : offer_desk, sizeof *desk, wire_seat_offset(1), (void **)&desk);
    if (result == 0 && desk->magic != WIRE_MAGIC) {
        kernel_unmap(desk, sizeof *desk);
        result = -ENOTCONN;
    }
    if (result == 0)
        probes_use_desk(session, desk);
    else
        session->phase = DESK_CLOSED;
    return result;
}

/* The first thread to come opens it. */
static bool await_desk(struct probe_session *session)
{
    enum desk_phase unopened = DESK_UNOPENED;
    if (atomic_compare_exchange_strong(&session->phase, &unopened, DESK_OPENING)) {
        if (hub_is_live() && !agent_is_retired)
            open_desk(session, false);
        else
            session->phase = DESK_CLOSED;
    }
    while (session->phase == DESK_OPENING)
        kernel_nap();
    return session->phase == DESK_OPEN;
}

long probes_open(bool is_watching)
{
    if (probe_session->phase == DESK_OPEN && desk_is_live())
        return is_watching ? -EALREADY : 0;
    if (is_watching && !agent_probes.is_preloaded && agent_probes.hub_path[0] && !hub_is_live())
        hub_connect(agent_probes.hub_path);
    struct probe_session *session = kernel_allocate_unshared(sizeof *session);
    if (!session)
        return -ENOMEM;
    long result = open_desk(session, is_watching);
    if (result == 0)
        probe_session = session;
    else
        kernel_unmap(session, sizeof *session);
    return result;
}

void probes_reopen(void)
{
    if (probe_session != &no_session)
        await_desk(probe_session);
}

void probes_silence(void)
{
    struct probe_session *session = __atomic_exchange_n(&probe_session, &no_session, __ATOMIC_SEQ_CST);
    if (session != &no_session)
        session->next_silenced = atomic_exchange(&silenced_sessions, session);
}

void probes_release(void)
{
    for (struct probe_session *next, *session = atomic_exchange(&silenced_sessions, NULL); session; session = next) {
        next = session->next_silenced;
        for (size_t i = 0; i < MAX_SEATS; i++) {
            tracker_destroy(session->seats[i] ? session->seats[i]->tracker : NULL);
            kernel_unmap(session->seats[i], sizeof(struct wire_seat));
        }
        kernel_unmap(session->desk, sizeof *session->desk);
        kernel_unmap(session, sizeof *session);
    }
    if (!agent_probes.is_preloaded)
        hub_disconnect();
}

bool desk_is_live(void)
{
    const struct wire_desk *desk = probe_session->desk;
    if (desk && !lifeline_holds(&desk->lifeline))
        probes_silence();
    return probe_session->desk;
}

void desk_nap(void)
{
    if (agent_is_retired)
        arch_relax();
    else
        kernel_nap();
}

void desk_note_hindrance(void)
{
    if (agent_is_retired && probe_session->desk)
        probe_session->desk->was_hindered = true;
}

void probes_lose_clock(void)
{
    if (!probe_session->desk || !agent_probes.pool.count)
        return;
    probe_session->desk->was_hindered = true;
    probes_silence();
}

static uint64_t read_thread_base(const struct probe_session *session)
{
    uint64_t base = 0;
    if (session->base_source == BASE_BY_KERNEL)
        SYSCALL(arch_prctl, ARCH_GET_FS, (long)&base);
    else
        base = session->base_source == BASE_BY_REGISTER ? arch_thread_base() : arch_thread_pointer();
    return base;
}

/* How far from a thread's base the C library keeps its ID, or 0. In glibc, that is the word which the kernel clears
 * when the thread ends; in musl it has to be searched for. */
static int64_t find_tid_offset(uint64_t base, pid_t tid)
{
    const int32_t *word = NULL;
    SYSCALL(prctl, PR_GET_TID_ADDRESS, (long)&word);
    if (word && (uint64_t)word - base < ARCH_PAGE_SIZE)
        return *word == tid ? (int64_t)((uint64_t)word - base) : 0;
    if (!base || !kernel_can_read(base) || !kernel_can_read(base + MUSL_TID_REACH) || *(const uint64_t *)base != base)
        return 0;
    for (int64_t offset = sizeof base; offset < MUSL_TID_REACH; offset += sizeof *word)
        if (*(const int32_t *)(base + (uint64_t)offset) == tid)
            return offset;
    return 0;
}

/* Where the C library keeps the ID of the thread that is to be seated, which is stored in `tid`. May be NULL. */
static const int32_t *identify_thread(struct probe_session *session, uint64_t base, pid_t *tid)
{
    *tid = kernel_tid();
    if (!session->tid_offset)
        session->tid_offset = find_tid_offset(base, *tid);
    const int32_t *word = (const int32_t *)(base + (uint64_t)session->tid_offset);
    if (!session->tid_offset || !kernel_can_read((uint64_t)word))
        return NULL;
    /* A child of vfork acts for its parent, which is suspended. */
    if (*word != *tid && *word > 0 && kernel_pid() != session->pid)
        *tid = *word;
    /* musl clears it a little before the thread ends. */
    return *word == *tid || *word == 0 ? word : NULL;
}

static struct wire_seat *add_seat(struct probe_session *session)
{
    struct wire_desk *desk = session->desk;
    uint64_t affordable = MAX(own_limit(RLIMIT_AS) / ADDRESS_SPACE_SHARE / sizeof(struct wire_seat), 1);
    uint32_t limit = (uint32_t)MIN(MIN(desk->seat_limit, MAX_SEATS), affordable);
    uint32_t index = desk->seat_count;
    if (index >= MIN(limit, PLENTY_OF_SEATS))
        desk->wants_roll_call = true;
    do {
        if (index >= limit)
            return NULL;
    } while (!atomic_compare_exchange_weak(&desk->seat_count, &index, index + 1));
    const struct wire_seat *before = index ? session->seats[index - 1] : NULL;
    struct wire_seat *seat = before ? shared_memory_reach(before, sizeof *seat, sizeof *seat)
                                    : shared_memory_reach(desk, wire_seat_offset(index), sizeof *seat);
    if (seat)
        seat->tid = TID_TAKEN;
    atomic_thread_fence(memory_order_release);
    return session->seats[index] = seat;
}

static struct wire_seat *take_seat(struct probe_session *session, pid_t tid)
{
    uint32_t count = MIN(session->desk->seat_count, MAX_SEATS);
    /* A static program gets its thread pointer only after it has started. */
    for (uint32_t i = 0; i < count; i++)
        if (session->seats[i] && session->seats[i]->tid == tid)
            return session->seats[i];
    for (uint32_t i = 0; i < count; i++) {
        int32_t nobody = 0;
        struct wire_seat *seat = session->seats[i];
        if (seat && seat->tid == 0 && atomic_compare_exchange_strong(&seat->tid, &nobody, TID_TAKEN))
            return seat;
    }
    return add_seat(session);
}

/* The recorder frees the seats of threads that have ended. Once a wait for that has been in vain, there is no other. */
static struct wire_seat *await_seat(struct probe_session *session, pid_t tid)
{
    const struct wire_desk *desk = session->desk;
    uint32_t roll_calls = desk->roll_calls;
    for (uint64_t naps = 0;; naps++) {
        struct wire_seat *seat = take_seat(session, tid);
        if (seat || desk->lost || !desk_is_live() ||
            (naps > MAX_NAPS && desk->roll_calls - roll_calls > ROLL_CALLS_TO_FREE))
            return seat;
        kernel_nap();
    }
}

static struct wire_seat *seat_thread(struct probe_session *session, uint64_t base)
{
    pid_t tid;
    const int32_t *word = identify_thread(session, base, &tid);
    struct wire_seat *seat = await_seat(session, tid);
    if (!seat)
        return NULL;
    seat->is_timing = session->desk->settings.mode != DESK_TRACES;
    seat->traces_calls = session->desk->settings.traces_calls;
    seat->tid_in_libc = word ? word : (const int32_t *)&seat->tid;
    seat->thread_base = base;
    seat->tid = tid;
    if (kernel_can_read(base) && *(const uint64_t *)base == base)
        session->has_thread_pointers = true;
    return seat;
}

/* Another thread may have taken its place in the cache. */
static struct wire_seat *search_seats(struct probe_session *session, uint64_t base)
{
    struct wire_seat *cached = *seat_cache_entry(session, base);
    if (cached && seat_is_of(cached, base))
        return cached;
    for (uint32_t i = 0; i < MIN(session->desk->seat_count, MAX_SEATS); i++)
        if (session->seats[i] && session->seats[i]->tid > 0 && seat_is_of(session->seats[i], base))
            return session->seats[i];
    return NULL;
}

static struct wire_seat *find_uncached(void)
{
    struct probe_session *session = probe_session;
    if (session == &no_session || session->phase == DESK_CLOSED)
        return NULL;
    struct wire_seat *seat = session->phase == DESK_OPEN ? search_seats(session, read_thread_base(session)) : NULL;
    if (!seat && !agent_is_retired) {
        signal_set mask = kernel_sigmask(SIG_SETMASK, ~(signal_set)0);
        if (await_desk(session) && desk_is_live())
            seat = seat_thread(session, read_thread_base(session));
        kernel_sigmask(SIG_SETMASK, mask);
    }
    if (seat && *seat_cache_entry(session, seat->thread_base) != seat)
        *seat_cache_entry(session, seat->thread_base) = seat;
    else if (!seat && session->desk)
        session->desk->lost++;
    return seat;
}

struct wire_seat *seat_find(void)
{
    struct wire_seat *seat = seat_cached();
    return likely(seat) ? seat : find_uncached();
}
