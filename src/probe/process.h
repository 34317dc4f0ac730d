/* What the parts of probes.h share. */
#pragma once

#include "probe/freeze.h"
#include "probe/probes.h"

/* One program in one process. */
struct probed_process {
    pid_t pid;
    uint64_t start; /* when it was first heard of */
    uint64_t end;
    struct agent_probes state; /* as its agent last told it */
    struct layout *layout;     /* NULL if it is not known */
    struct desk *desk;         /* NULL until it has probes */
    struct veil veil;
    bool has_ended;
    bool has_older_stubs; /* an earlier recorder's calls may be in flight, so its unwinder hooks are still there */
    bool was_running;     /* when it was attached to */
    bool is_forked;
    uint64_t fetches_due;  /* what its state will show once it has obeyed the last orders */
    uint64_t live_layout;  /* the ID of the last that was put in place through ptrace */
    bool is_being_updated; /* through ptrace, so its own calls for orders must wait */
    int failures;          /* of its orders, in a row */
};

struct probes {
    struct agents *agents;
    struct probes_listener listener;
    struct catalog catalog;
    struct pastime hub_service; /* answers the calls of agents */
    struct probes_status status;
    struct agent_tables agent_tables;
    VEC(struct probed_process *) processes;
    struct id_map process_by_pid; /* those that have not ended */
    bool is_detaching;
    uint64_t next_roll_call;
    uint64_t last_layout_id;
    /* The newest last. A child of fork may first call long after its parent has gone. */
    VEC(struct layout *) layouts;
    size_t layout_memory;
};

/* probes.c */

PRINTF_LIKE(2) void probes_warn(struct probes *probes, const char *format, ...);
/* It takes the place of any earlier one with that ID. */
struct probed_process *probes_add_process(struct probes *probes, pid_t pid);
void probes_end_process(struct probes *probes, struct probed_process *process);
/* Works out the process's next layout. Call revision_deinit whatever it returns. */
bool probes_revise(struct probes *probes, struct probed_process *process, bool is_live, struct revision *revision);
void probes_remember_layout(struct probes *probes, struct layout *layout);
void probes_tell_of_desk(struct probes *probes, const struct probed_process *process, enum desk_moment moment);
/* It is about to exec, or has. */
void probes_note_exec(struct probes *probes, pid_t pid);
void probes_read_seats(struct probes *probes);
void process_set_layout(struct probed_process *process, struct layout *layout);

/* hub_calls.c */

void probes_answer(void *probes, const struct hub_call *call);

/* live.c; these return 0 or a negative errno value */

/* Gets an agent with probes into a process that is running. */
long live_enter(struct probes *probes, struct probed_process *process);
/* Brings its probes up to date with its objects and the requests. */
long live_update(struct probes *probes, struct probed_process *process);
/* Likewise for a thread that is about to exec. */
long live_follow_exec(struct probes *probes, pid_t pid, pid_t tid, bool may_try_again, void (*release)(void *context),
                      void *context);
/* Has the agent in the stopped thread's process do something. */
long live_ask(struct probes *probes, const struct probed_process *process, struct tracee *tracee,
              enum agent_request request);
long live_read_state(struct probed_process *process, const struct tracee *tracee);
/* Tries something again while it fails with EAGAIN, and keeps the rings drained meanwhile. */
long live_persist(struct probes *probes, struct probed_process *process,
                  long (*attempt)(struct probes *probes, struct probed_process *process));
/* Whether, as of the state last read, the process is patching itself and must be left to finish. */
bool live_is_obeying(const struct probed_process *process);
void live_wait(struct probes *probes, uint64_t duration);
/* Writes a field of the process's state, or of a region's header. */
#define LIVE_SET(tracee, base, type, field, value)                                                 \
    tracee_write(tracee, (base) + offsetof(type, field), &(__typeof__(((type *)0)->field)){value}, \
                 sizeof(((type *)0)->field))

/* removal.c */

/* Takes out all probes, whichever recorder put them in. If it `is_clearing_up` after one that has gone, it fails with
 * EALREADY when a third has got there first. */
long removal_run(struct probes *probes, struct probed_process *process, bool is_clearing_up);
