/* The processes and threads that are alive at the time that the recording has reached. Their births, names, arguments
 * and deaths go to the file from here. Times count from the start of the recording. */
#pragma once

#include "ingest/stack_builder.h"
#include "record/resources.h"
#include "util/buffer.h"

/* The ledger's part of a thread. */
struct thread_account {
    uint64_t total; /* on a CPU, in all */
    uint64_t debt;  /* not yet charged to anything */
    uint64_t recent;
    /* Time in the kernel, held back until the process's clock confirms it. */
    struct event pending;
    /* How much more it was charged than its context switches show. Its waits are that much shorter. */
    int64_t surplus;
    uint32_t last_stack; /* of its last tick */
};

/* What a thread is blocked in. */
struct blockage {
    enum event_kind kind;
    uint32_t stack;
};

/* Waits that are charged together. */
struct wait_pool {
    uint64_t amount;
    uint64_t start;
    uint64_t end;
};

/* The part of a thread that waits.h keeps. */
struct wait_account {
    struct wait_pool unseen;
    struct wait_pool preempted;
    /* The last short wait that was seen, and how much of the unseen ones it may still stand for. */
    struct blockage witness;
    uint64_t credit;
};

enum absence_kind {
    ABSENCE_NONE,
    ABSENCE_PREEMPTED,
    ABSENCE_BLOCKED,
    ABSENCE_ASSUMED, /* no context switch has been seen yet, so it may just as well be running */
};

/* The part of a thread that off_cpu.h keeps. */
struct absence {
    enum absence_kind kind;
    uint64_t start;
    uint64_t charged_until;
    struct blockage seen; /* its stack is 0 until the thread has been looked at */
    uint64_t seen_until;  /* what was seen holds for this absence if that lasts so long */
    uint64_t stands_for;  /* the time between two looks */
};

/* The ledger's part of a process. */
struct process_account {
    uint64_t total;  /* its threads' time, as corrected */
    uint64_t kernel; /* charged to [kernel] */
    uint64_t stolen; /* taken off `total`, but still to be taken off samples */
    uint64_t clock;  /* as last read; 0 if that is used up */
    uint64_t clock_base;
    bool is_active;
};

struct thread {
    uint32_t id; /* its row */
    pid_t tid;
    struct process *process;
    char name[16];
    uint32_t cpu_plus_one; /* where it runs; 0 while it is off the CPU */
    bool is_in_exec;       /* its new program has yet to be mapped */
    struct stack_history history;
    struct thread_account account;
    struct thread_resources resources;
    struct wait_account waiting;
    struct absence absence;
    struct timer_thread *timer; /* the timer engine's part */
};

struct process {
    uint32_t id; /* its row */
    pid_t pid;
    pid_t forked_from;  /* while it runs that process's program, or 0 */
    uint64_t exec_time; /* 0 if none was seen */
    char program[16];   /* since then */
    int pidfd;
    bool has_escaped; /* it went on where the kernel lets no one follow */
    VEC(struct thread *) threads;
    struct address_space space;
    struct process_account account;
    struct process_resources resources;
    struct timer_process *timer; /* the timer engine's part */

    uint64_t arguments_deadline; /* while they are still to be read */
    struct buffer arguments;     /* read, but perhaps those of a later exec */
    uint64_t arguments_time;
};

struct ended_thread {
    pid_t tid;
    uint32_t id;
    uint32_t process; /* its row */
    uint64_t time;
};

struct tasks {
    struct ingest *ingest;
    VEC(struct process *) processes;
    VEC(struct thread *) threads;
    struct id_map process_by_pid; /* indices into the above */
    struct id_map thread_by_tid;
    VEC(struct ended_thread) ended; /* the last few thousand, as a ring */
    size_t ended_total;
    /* The command that sonde started, whose first arguments and last status it knows at first hand. */
    pid_t command_pid;
    char *const *command;
    struct process_resources command_resources;
    enum switch_source switch_source;
    bool has_unread_arguments;
    bool has_escapees;
    /* Optional. Before a process ends or calls exec. */
    void (*on_program_end)(void *context, const struct process *process);
    void *context;
};

void tasks_deinit(struct tasks *tasks);

/* NULL if there is none. */
struct process *tasks_find_process(const struct tasks *tasks, pid_t pid);
struct thread *tasks_find_thread(struct tasks *tasks, pid_t pid, pid_t tid);

/* The row of a thread that is alive or has ended of late, or 0. For one that has ended, `end` is set. */
uint32_t tasks_recall_thread(struct tasks *tasks, pid_t pid, pid_t tid, uint64_t *end);

/* `parent` may be NULL. It gives the new process its mappings, and the new thread its name. */
struct thread *tasks_add_process(struct tasks *tasks, pid_t pid, const struct thread *parent, uint64_t time);
struct thread *tasks_add_thread(struct tasks *tasks, struct process *process, pid_t tid, const struct thread *parent,
                                uint64_t time);
/* Adds a thread whose birth was not seen, and if need be its process, with what /proc says of them. */
struct thread *tasks_discover(struct tasks *tasks, pid_t pid, pid_t tid, uint64_t time);
/* The row for a thread that only an agent has told of, as one that is too short for the timer engine to see. */
uint32_t tasks_add_stranger(struct tasks *tasks, pid_t pid, pid_t tid, uint64_t start, uint64_t end);
/* Reads a process's mappings from /proc. */
void tasks_scan_mappings(struct tasks *tasks, struct process *process, uint64_t time);

/* The process has become the program `name`, which cannot be followed. */
void tasks_note_escape(struct tasks *tasks, struct process *process, const char *name);

void tasks_name_thread(struct tasks *tasks, struct thread *thread, const char *name, uint64_t time);
void tasks_exec(struct tasks *tasks, struct thread *thread, const char *name, uint64_t time);
/* Frees the thread, and with the last one its process. */
void tasks_end_thread(struct tasks *tasks, struct thread *thread, uint64_t time);

/* Reads the arguments of processes that have called exec, and writes those that were read before `handled`, the time
 * up to which all records have been seen. */
void tasks_read_arguments(struct tasks *tasks, uint64_t handled, uint64_t now);
