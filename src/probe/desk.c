#include "probe/desk.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "inject/agent_memory.h"
#include "os/process.h"

/* A piece that stays in the cache between its check and its use. */
enum { MAX_RECORDS_AT_ONCE = 1024, MAX_TIMER_READS = 1000 };

struct desk *desk_open(pid_t pid, int memfd, const struct desk_settings *settings, struct agent_hub *hub)
{
    uint32_t limit =
        agent_memory_size(memfd, (struct memory_shape){wire_seat_offset(0), sizeof(struct wire_seat), MAX_SEATS});
    struct wire_desk *shared =
        limit ? mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0) : MAP_FAILED;
    if (shared == MAP_FAILED)
        return NULL;
    memset(shared, 0, sizeof *shared);
    struct desk *desk = xmalloc(sizeof *desk);
    *desk = (struct desk){pid, process_inner_tid(pid, pid) != pid, shared, sizeof *shared, limit, .hub = hub};
    desk->lifeline = agent_hub_hold(hub, memfd);
    shared->settings = *settings;
    shared->seat_limit = limit;
    shared->magic = WIRE_MAGIC;
    return desk;
}

void desk_destroy(struct desk *desk)
{
    if (!desk)
        return;
    agent_hub_cut(desk->hub, desk->lifeline);
    munmap(desk->shared, desk->mapped_size);
    vec_for(seat, &desk->seats)
        vec_deinit(&seat->counts_taken);
    vec_deinit(&desk->seats);
    free(desk);
}

static void map_new_seats(struct desk *desk)
{
    uint32_t count = desk->shared->seat_count;
    if (count <= desk->seats.count || count > desk->seat_limit)
        return;
    uint8_t *memory = mremap(desk->shared, desk->mapped_size, wire_seat_offset(count), MREMAP_MAYMOVE);
    if (memory == MAP_FAILED)
        return;
    desk->shared = (struct wire_desk *)memory;
    desk->mapped_size = wire_seat_offset(count);
    vec_resize(&desk->seats, count);
    for (uint32_t i = 0; i < count; i++)
        desk->seats.items[i].shared = (struct wire_seat *)(memory + wire_seat_offset(i));
}

/* 0 if the thread has gone. */
static pid_t find_outer_tid(const struct desk *desk, pid_t inner)
{
    if (!desk->has_own_namespace)
        return inner;
    SCOPED_VEC pid_list threads = {0};
    process_list_threads(desk->pid, &threads);
    for (size_t i = threads.count; i-- > 0;)
        if (process_inner_tid(desk->pid, threads.items[i]) == inner)
            return threads.items[i];
    return 0;
}

void desk_update(struct desk *desk)
{
    map_new_seats(desk);
    vec_for(seat, &desk->seats) {
        pid_t inner = seat->inner_tid ? 0 : seat->shared->tid;
        if (inner > 0) {
            seat->pid = desk->pid;
            seat->inner_tid = inner;
            seat->tid = find_outer_tid(desk, inner);
        }
        if (seat->inner_tid)
            seat->head = __atomic_load_n(&seat->shared->head, __ATOMIC_ACQUIRE);
        if (seat->inner_tid)
            seat->event_head = __atomic_load_n(&seat->shared->event_head, __ATOMIC_ACQUIRE);
        if (seat->event_head - seat->event_tail > EVENT_RING_UNITS)
            seat->shared->event_tail = seat->event_tail = seat->event_head;
        if (seat->head - seat->tail > CALL_RING_RECORDS)
            seat_consume(seat, seat->head - seat->tail);
    }
}

void desk_call_roll(struct desk *desk)
{
    desk->shared->wants_roll_call = false;
    vec_for(seat, &desk->seats)
        seat->has_ended = seat->inner_tid && (!seat->tid || (tgkill(desk->pid, seat->tid, 0) != 0 && errno == ESRCH));
    desk->shared->roll_calls++;
}

void seat_free(struct seat *seat, size_t probe_count)
{
    struct wire_seat *shared = seat->shared;
    memset(shared->counts, 0, seat->counts_taken.count * sizeof *shared->counts);
    if (shared->is_timing)
        memset(shared->timers, 0, MIN(probe_count, MAX_TIMERS) * sizeof *shared->timers);
    seat->counts_taken.count = 0;
    seat->inner_tid = seat->tid = 0;
    seat->has_ended = false;
    seat->cpu_time = 0;
    shared->running_count = shared->awaited_count = shared->pending_count = 0;
    memset(shared->heap_words, 0, sizeof shared->heap_words);
    memset(&shared->locks, 0, sizeof shared->locks);
    memset(shared->io_words, 0, sizeof shared->io_words);
    shared->open_stubs = shared->escaped_stubs = 0;
    shared->is_busy = false;
    shared->thread_base = UINT64_MAX;
    shared->tid = 0;
}

static size_t count_sealed(const struct call_record *records, size_t count, uint64_t lap_bits)
{
    const uint64_t mask = ((1 << CALL_LAP_BITS) - 1) << CALL_KIND_BITS;
    for (size_t i = 0; i < count; i++)
        if ((__atomic_load_n(&records[i].seal, __ATOMIC_ACQUIRE) & mask) != lap_bits)
            return i;
    return count;
}

size_t seat_peek(struct seat *seat, const struct call_record **records)
{
    while (seat->tail != seat->head) {
        size_t start = seat->tail % CALL_RING_RECORDS;
        size_t count = MIN(MIN(seat->head - seat->tail, CALL_RING_RECORDS - start), MAX_RECORDS_AT_ONCE);
        *records = &seat->shared->ring[start];
        count = count_sealed(*records, count, call_lap_bits(seat->tail));
        /* A record stays unsealed for good if a signal handler came in between, and left by longjmp. */
        if (count || (!seat->has_ended && seat->head - seat->tail < CALL_RING_RECORDS / 2))
            return count;
        seat_consume(seat, 1);
    }
    return 0;
}

void seat_consume(struct seat *seat, size_t count)
{
    seat->tail += count;
    atomic_store_explicit(&seat->shared->tail, seat->tail, memory_order_release);
}

uint64_t seat_take_count(struct seat *seat, uint32_t probe)
{
    if (probe >= seat->counts_taken.count)
        vec_resize(&seat->counts_taken, probe + 1);
    uint64_t count = __atomic_load_n(&seat->shared->counts[probe], __ATOMIC_RELAXED);
    uint64_t taken = seat->counts_taken.items[probe];
    seat->counts_taken.items[probe] = count;
    return count > taken ? count - taken : 0;
}

bool seat_read_timer(const struct seat *seat, uint32_t probe, struct wire_timer *timer)
{
    const struct wire_timer *shared = &seat->shared->timers[probe];
    for (int i = 0; i < MAX_TIMER_READS; i++) {
        uint64_t sequence = atomic_load_explicit(&shared->sequence, memory_order_acquire);
        memcpy(timer, shared, sizeof *timer);
        atomic_thread_fence(memory_order_acquire);
        if (sequence % 2 == 0 && sequence == atomic_load_explicit(&shared->sequence, memory_order_relaxed))
            return true;
    }
    return false;
}
