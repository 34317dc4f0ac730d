/* Probes on the functions of unmodified processes: puts them into programs as those start, load libraries, fork and
 * exec, or while they run, and takes them out again. docs/probes.md tells how. For one thread. */
#pragma once

#include "inject/agents.h"
#include "probe/catalog.h"
#include "probe/desk.h"
#include "probe/veil.h"

enum desk_moment {
    DESK_IS_READ,
    DESK_OBJECTS_CHANGE, /* the process waits, before or after the change */
    DESK_IS_EMPTY,       /* for good; its seats have ended */
};

struct probes_listener {
    struct catalog_listener catalog; /* its context serves these too */
    /* Optional. A probe is about to be put in place for the first time. */
    void (*on_probe)(void *context, uint32_t id, const struct probe *probe, const struct mapping_report *report,
                     struct object_offset offset);
    /* In each drain, for each thread that has met a probe. Once `has_ended` is set, it is the last time. */
    void (*on_seat)(void *context, struct seat *seat);
    /* Optional. Before the desk's seats are read, and at the other moments. */
    void (*on_desk)(void *context, struct desk *desk, enum desk_moment moment);
};

struct probes_options {
    enum desk_mode mode;
    bool allows_traps;
};

struct probes;

/* `agents` must outlive them, and is drained by the caller before each probes_drain. */
struct probes *probes_create(struct agents *agents, struct probes_listener listener, struct probes_options options);
/* What has not been detached stays in place, and does nothing. */
void probes_destroy(struct probes *probes);

/* Changes to its requests hold for programs that start from then on, and for the others after probes_update. */
struct catalog *probes_catalog(struct probes *probes);
void probes_update(struct probes *probes);

MUST_USE struct error *probes_attach(struct probes *probes, pid_t pid);
/* Follows a child that is about to exec a program into which no agent can be preloaded. It is stopped before `release`
 * is called. */
void probes_follow_exec(struct probes *probes, pid_t pid, void (*release)(void *context), void *context);
/* Takes the probes out of every process that still runs, and reads all seats for the last time. */
void probes_detach(struct probes *probes);

void probes_drain(struct probes *probes);
/* These two know a program until the drain after its end. Times are those of time_now. */
/* NULL if the process has not called. Valid until the next drain. */
struct veil *probes_veil(struct probes *probes, pid_t pid, uint64_t time);
bool probes_have_entered(const struct probes *probes, pid_t pid, uint64_t since);

struct probes_status {
    size_t programs; /* that have been entered */
    uint64_t lost;   /* calls by threads beyond the limit */
    uint64_t longest_pause;
};

struct probes_status probes_status(const struct probes *probes);
/* What a probe of that kind adds to a call, in nanoseconds; 0 if that cannot be measured. */
double probes_measure_cost(struct probes *probes, enum probe_kind kind);
