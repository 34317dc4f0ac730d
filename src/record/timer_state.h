/* What the parts of the timer engine share.
 *
 * Samples, and the starts and ends of most tasks, come from the agents. Everything else comes from looks at /proc every
 * few milliseconds: waits, names, and the tasks that no agent has announced. */
#pragma once

#include "inject/agents.h"
#include "record/engine.h"

/* Values of `patience`. The loader may take long over a large program; a child that is soon to exec is left alone. */
#define PATIENCE_WITH_PRELOAD (40 * MILLISECOND)
#define PATIENCE_WITHOUT MILLISECOND
/* For this long after the start of a program that the agent has to be injected into, looks come quickly. */
#define MAX_HURRY (10 * MILLISECOND)

/* What /proc/PID/task/TID/schedstat tells. */
struct schedule {
    uint64_t run_time; /* that of a running thread lags by up to a tick */
    uint64_t delay;    /* spent ready to run; it grows only as the thread gets a CPU */
    uint64_t arrivals; /* on a CPU */
};

struct timer_thread {
    int schedule_fd; /* -1 until the first look, and if descriptors are scarce */
    struct schedule schedule;
    uint64_t birth;
    uint64_t end;  /* 0 until it is known to have ended */
    bool is_gone;  /* from /proc too */
    bool has_slot; /* in its agent */

    /* timer_cpu.c */
    uint64_t cpu_time;      /* the reading of its clock up to which it has been charged */
    uint32_t routine;       /* the frame of its start routine, or 0 */
    uint64_t kin;           /* the same for threads that may be expected to do the same; 0 if there are none */
    uint32_t sampled_stack; /* the last, or 0 */
    bool has_missed_ticks;

    /* timer_waits.c */
    int64_t wait_base; /* the time less its run time and its uncharged waits */
    uint64_t delay_charged;
    uint64_t waits_until;
    struct blockage blockage; /* at the last look; its stack is 0 if the thread was not blocked */

    /* timer_watch.c */
    uint64_t last_look;
    uint64_t process_clock; /* before that look, or 0 */
    uint64_t last_activity;
    uint64_t next_inspection;
    bool has_run;             /* since it was last inspected */
    uint64_t silence_checked; /* its run time when it was last found to give no samples */
    uint64_t silent_user_time;
};

struct timer_process {
    uint64_t program;  /* tells one exec from the next; 0 if it is not known yet */
    uint64_t patience; /* the CPU time that a thread may use before an agent is no longer expected by itself */
    bool is_awaited;   /* it is known that none was preloaded */
    bool may_have_new_threads;
    bool has_had_threads;   /* more than one, in this program */
    bool is_retired;        /* its agent has stopped, to be safe from a sandbox */
    bool is_refused;        /* an agent cannot be injected */
    bool has_had_agent;     /* in this program */
    uint64_t mappings_time; /* when they were last read; 0 if they have to be read again */
    bool has_run;           /* since then */
    uint64_t rests_until;   /* all its threads sleep, and none is due before then */
    /* It has announced an exec into which no agent can be preloaded, and that has yet to be seen. */
    uint64_t leaving_time;
    char next_name[16];
};

struct attached_process {
    pid_t pid;
    uint64_t reaped_time; /* at the start */
};

struct timer_engine {
    struct engine engine;
    struct recording *recording;
    struct agents agents;
    struct pollfd bell;
    uint64_t longest_gap;  /* between the samples of a thread that runs its own code */
    uint64_t highest_rate; /* of samples, if that is less than was asked for, until it has been stored */
    bool is_paused;
    uint64_t now; /* at the start of the pass */

    enum preload_obstacle command_obstacle;
    struct id_map estimates; /* by kin: the latest first sample of such a thread */
    uint64_t estimated_time;
    struct id_map left_out; /* the processes that were running before an attachment */
    VEC(struct attached_process) attached;
    uint64_t next_look;
    uint64_t hurry_until;
    uint64_t look_cost;
};

/* timer_news.c */

struct agent_listener timer_listener(struct timer_engine *self);

/* timer_tasks.c */

/* Gives the command, which the recorder has added, its part. */
void timer_take_up_command(struct timer_engine *self);
/* Adds a process that was running before the recording, with its threads. */
void timer_take_up_process(struct timer_engine *self, pid_t pid);
/* These add the task if it is not known. NULL if it has gone. */
struct process *timer_find_process(struct timer_engine *self, pid_t pid);
struct thread *timer_find_thread(struct timer_engine *self, struct process *process, pid_t tid, uint64_t birth);
/* Adds the threads that /proc lists. */
void timer_find_threads(struct timer_engine *self, struct process *process);
/* Notes an exec if there has been one, and returns whether there has. */
bool timer_check_program(struct timer_engine *self, struct process *process);
/* Notes an exec. The process's link, if it has one, is the new program's. */
void timer_begin_program(struct timer_engine *self, struct process *process);
/* Likewise when its agent has called, unless the exec has been seen already. */
void timer_greet_program(struct timer_engine *self, struct process *process);
/* Frees the thread, and with the last one its process. */
void timer_end_thread(struct timer_engine *self, struct thread *thread);
void timer_release_tasks(struct timer_engine *self);
/* Updates the thread's `schedule`. Returns false if it has gone. */
bool timer_read_schedule(struct thread *thread);

/* timer_cpu.c */

void timer_charge_tick(struct timer_engine *self, struct thread *thread, const struct agent_record *record,
                       uint64_t time);
/* These charge the time up to a reading of the thread's clock, which no sample is going to stand for: to [unsampled],
 * or to the best guess that there is. */
void timer_write_off(struct timer_engine *self, struct thread *thread, uint64_t cpu_time, uint64_t time);
void timer_charge_rest(struct timer_engine *self, struct thread *thread, uint64_t cpu_time, uint64_t time);
/* Reads the process's mappings, unless that has been done in this pass. Returns whether it did. */
bool timer_read_mappings(struct timer_engine *self, struct process *process);
/* Likewise, if they are old. */
bool timer_refresh_mappings(struct timer_engine *self, struct process *process);

/* timer_waits.c */

/* Waits count from `time` on, when the thread's `schedule` was read. */
void timer_restart_waits(struct thread *thread, uint64_t time);
/* For a thread that has run, or was not blocked, since its last look. `now` has a stack if it is blocked. */
void timer_charge_waits(struct timer_engine *self, struct thread *thread, struct blockage now, uint64_t time);
/* Charges all that is certain, and if the thread's run time is exact, the rest too. */
void timer_flush_waits(struct timer_engine *self, struct thread *thread, bool is_exact, uint64_t time);

/* timer_watch.c */

/* Looks at the threads that are due, or at all of them. */
void timer_watch_process(struct timer_engine *self, struct process *process, bool at_all);
void timer_find_children(struct timer_engine *self, const struct thread *thread);
void timer_read_names(struct timer_engine *self, struct process *process);

/* timer_entry.c */

/* Gets an agent to those of the process's threads that run without giving samples. */
void timer_enter(struct timer_engine *self, struct process *process);
