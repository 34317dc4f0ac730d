/* The recorder's end of the memory in which one process's probes count, trace and time. It reads without stopping
 * anything, and trusts nothing that it finds. */
#pragma once

#include "inject/agent_hub.h"
#include "util/id_map.h"
#include "util/vec.h"
#include "wire/probes.h"

struct seat {
    struct wire_seat *shared; /* valid until the desk's next update */
    pid_t pid;
    pid_t tid;            /* as the recorder knows the thread, or as its process does if that cannot be told */
    pid_t inner_tid;      /* 0 in a free seat */
    bool has_ended;       /* its thread has, so what it holds is final */
    uint64_t program_end; /* by time_now, once its program has ended too; or 0 */
    uint64_t tail;
    uint64_t head; /* as of the last update */
    uint64_t event_tail;
    uint64_t event_head;
    bool is_past_hole; /* the start of the next event is being searched for */
    VEC(uint64_t) counts_taken;
    uint64_t cpu_time; /* of its thread, as the meter last saw it */
    uint64_t next_cpu_look;
    /* The listener's. */
    void *user;
    void *hooks;
};

struct desk {
    pid_t pid;
    bool has_own_namespace;
    struct wire_desk *shared;
    size_t mapped_size;
    uint32_t seat_limit;
    VEC(struct seat) seats;
    struct agent_hub *hub;
    struct lifeline *lifeline;
    /* Of its program. */
    bool is_forked;
    bool was_running;
    bool was_replaced; /* by an exec */
    void *hooks;       /* the listener's */
};

/* Takes over the agent's new memfd, which stays the caller's to close. Returns NULL with errno set. */
struct desk *desk_open(pid_t pid, int memfd, const struct desk_settings *settings, struct agent_hub *hub);
void desk_destroy(struct desk *desk);

/* Takes up new seats and new records. */
void desk_update(struct desk *desk);
/* Marks the seats whose threads have ended. */
void desk_call_roll(struct desk *desk);
/* Hands the seat back to the agent. */
void seat_free(struct seat *seat, size_t probe_count);

/* The next sealed records, of those that were there at the update. Call seat_consume once they have been read. */
size_t seat_peek(struct seat *seat, const struct call_record **records);
void seat_consume(struct seat *seat, size_t count);

/* The entries since this was last asked. */
uint64_t seat_take_count(struct seat *seat, uint32_t probe);
/* A consistent copy, unless the thread was stopped in the midst of changing it. */
bool seat_read_timer(const struct seat *seat, uint32_t probe, struct wire_timer *timer);
