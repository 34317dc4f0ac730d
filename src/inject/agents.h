/* The agents of a recording: gets them into programs, answers their calls, and hands their records to a listener in the
 * order of time. It knows nothing of tasks or samples, so it can serve any collector beside any engine. */
#pragma once

#include "inject/agent_link.h"
#include "wire/preload.h"

struct agent_record {
    struct agent_link *link;
    pid_t tid;
    uint64_t time; /* on time_now's clock */
    enum record_kind kind;
    uint32_t value;
    struct bytes payload; /* the target may have written anything, and may still be changing it */
};

struct agent_listener {
    void *context;
    void (*on_record)(void *context, const struct agent_record *record);
    /* The caller waits meanwhile, and its earlier records have been handed over. After CALL_STARTED and CALL_FORKED the
     * process has a new link, or else `problem` is an errno value. The process ID may be false. */
    void (*on_call)(void *context, const struct wire_call *call, int problem);
    /* The rest of one of the process's rings is lost. */
    void (*on_damage)(void *context, pid_t pid);
};

/* Hears every call before the listener does. It has to answer those about probes, and may do so before it returns. */
struct probe_listener {
    void *context;
    void (*on_call)(void *context, const struct hub_call *call);
};

/* Two readings of the clocks, by which stamps become times. */
struct stamp_reading {
    uint64_t stamp;
    uint64_t time;
};

struct agents {
    struct agent_listener listener; /* its functions may be NULL */
    struct wire_settings settings;
    struct probe_listener probes;
    struct agent_hub *hub;
    char *library_path;
    int library_fd;
    struct preload preload;
    char *preload_path;
    void *environment;
    struct agent_image *image; /* once one has been injected */

    VEC(struct agent_link *) links;
    struct id_map link_by_pid;
    bool is_paused;
    struct stamp_reading first_reading;
    VEC(struct merge_source) sources;
};

/* Call agents_deinit even if it fails. `timer_period` is 0 for no timers. */
MUST_USE struct error *agents_init(struct agents *agents, struct agent_listener listener, uint64_t timer_period);
/* The agents notice, and fall silent. */
void agents_deinit(struct agents *agents);

/* The environment that gets an agent into the command, or else sonde's own. It stays valid until agents_deinit. */
char *const *agents_environment(struct agents *agents, const char *command, enum preload_obstacle *obstacle);

/* Hands over the records that were stamped before now, then answers the calls. If one record was complete before
 * another was begun, in any thread or process, it comes first. */
void agents_drain(struct agents *agents);
/* Answers only the calls about probes, and not those of one process. The listener hears nothing. */
void agents_serve_probes(struct agents *agents, pid_t except);
void agents_set_paused(struct agents *agents, bool paused);

/* Opens `image`, unless that has been done. */
MUST_USE struct error *agents_open_image(struct agents *agents);

/* NULL if the process has none. */
struct agent_link *agents_find(const struct agents *agents, pid_t pid);
/* Takes the link over. It replaces any earlier one of the process. */
void agents_add(struct agents *agents, struct agent_link *link);
/* For a process that has ended, or runs another program. What is left in its rings is lost. */
void agents_drop(struct agents *agents, pid_t pid);
