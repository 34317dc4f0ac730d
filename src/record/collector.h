/* A collector turns the events of its hooks (agent/hook.h) into rows of the experiment. The tracer puts the hooks into
 * every program, and hands each process's events over in the order of their times: if one was written before another
 * was begun, in any of its threads, it comes first. */
#pragma once

#include "probe/catalog.h"
#include "record/recording.h"

enum collector_kind { COLLECTOR_HEAP, COLLECTOR_LOCKS, COLLECTOR_IO, COLLECTOR_KINDS };

/* One program in one process. */
struct hooked_process {
    pid_t pid;
    uint32_t row; /* it may be 0 before the first event */
    /* For the child of a fork, what it was copied from, if that is still known. Only valid in `begin_process`. */
    const struct hooked_process *parent;
    bool is_forked;
    bool was_running; /* it was attached to, so what it did before is unknown */
    struct address_space space;
    void *parts[COLLECTOR_KINDS]; /* each collector's own */
};

struct hooked_thread {
    struct hooked_process *process;
    pid_t tid;
    pid_t inner_tid; /* as its own process knows it */
    uint32_t row;    /* 0 if the engine has not seen it */
    void *parts[COLLECTOR_KINDS];
};

struct hook_event {
    struct hooked_thread *thread;
    uint64_t time;
    unsigned kind;
    uint32_t stack;       /* 0 if it has none */
    struct bytes payload; /* the target may have written anything */
};

enum process_end {
    PROCESS_ENDED,    /* by exit or a signal */
    PROCESS_REPLACED, /* by exec */
    PROCESS_RUNS_ON,  /* it is the recording that ends */
};

/* All functions but `on_event` and `destroy` are optional. Events go on coming while the recording is paused. */
struct collector {
    enum collector_kind kind;
    const char *default_metric;
    const struct hook_spec *hooks; /* up to one that has no symbol */

    void (*begin_process)(struct collector *self, struct hooked_process *process, uint64_t time);
    void (*on_event)(struct collector *self, const struct hook_event *event);
    void (*end_thread)(struct collector *self, struct hooked_thread *thread, uint64_t time);
    void (*end_process)(struct collector *self, struct hooked_process *process, enum process_end how, uint64_t time);
    /* Before each flush of the file: nothing may be held back. */
    void (*flush)(struct collector *self, uint64_t now);
    void (*set_paused)(struct collector *self, bool paused, uint64_t now);
    /* After the last process has been ended. */
    void (*finish)(struct collector *self, uint64_t now);
    void (*destroy)(struct collector *self);
};

struct collector_options {
    bool is_wanted[COLLECTOR_KINDS];
    bool samples_heap;
    /* Optional. The file that is being recorded has the deadlock with this number, and the program hangs. */
    void (*show_deadlock)(const char *path, uint32_t number);
};

/* What a collector is made with. `settings` are what its hooks find in the desk. */
struct collector_context {
    struct recording *recording;
    const struct collector_options *options;
    struct desk_settings *settings;
    /* For what should not wait for the end of the run. It owns the error. */
    void (*tell)(struct error *err);
};

/* The stack that consists of the call which returns to `address`, under [truncated]. */
uint32_t hooked_caller_stack(struct recording *recording, struct hooked_process *process, uint64_t address);
/* The thread's memory in the desk, which the target may change at any moment. Valid until the collector returns. */
const struct wire_seat *hooked_seat(const struct hooked_thread *thread);
/* The length of time that a difference of stamps stands for. */
uint64_t hooked_duration(const struct hooked_process *process, uint64_t stamps);
