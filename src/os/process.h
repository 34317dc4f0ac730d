/* What the kernel tells of another process. Any of it can fail because the process has just gone. */
#pragma once

#include <sys/types.h>

#include "util/buffer.h"

typedef VEC(pid_t) pid_list;

/* Reads as much as is mapped from `address` on, without stopping the process. Returns the count, 0 on any failure. */
size_t process_read_memory(pid_t pid, uint64_t address, void *data, size_t size);

/* The CPU time of all its threads, past and present. That of a thread that is running may lag by a timer tick. */
bool process_cpu_time(pid_t pid, uint64_t *time);

/* The fields of /proc/PID/stat or /proc/PID/task/TID/stat that sonde uses. */
struct process_status {
    char name[64];
    char state;
    pid_t parent;
    bool is_exiting;
    bool is_kernel_thread;
    bool is_hidden;  /* we may not inspect it, so `exit_status` says nothing */
    bool has_reaped; /* some child */
    uint64_t start;  /* on CLOCK_BOOTTIME */
    uint64_t minor_faults;
    uint64_t major_faults;
    uint64_t user_time;
    uint64_t system_time;
    uint64_t reaped_time; /* the CPU time of the children that it has waited for */
    uint64_t threads;
    uint64_t resident_bytes;
    uint32_t cpu;
    int exit_status; /* as wait(2) gives it, once it is exiting */
};

bool process_parse_status(const char *text, struct process_status *status);
/* Of the whole process if `tid` is 0. */
bool process_read_status(pid_t pid, pid_t tid, struct process_status *status);
/* Whether any of its threads has yet to exit. */
bool process_is_running(pid_t pid);
/* Whether it would see `signal` rather than be killed by it. */
bool process_handles_signal(pid_t pid, int signal);

/* A thread's ID in its own PID namespace; 0 if it has gone. */
pid_t process_inner_tid(pid_t pid, pid_t tid);

/* The number after `label` at the start of a line of `text`, as in /proc/PID/status, or 0. */
uint64_t labelled_number(const char *text, const char *label, int base);

/* Replace the list's contents. */
bool process_list_threads(pid_t pid, pid_list *threads);
bool process_list_all(pid_list *processes);

/* A pidfd, or -1. */
int process_open(pid_t pid);
/* The wait status of a process that someone has reaped since `pidfd` was opened. Linux 6.15 and later tell it. */
bool process_reaped_status(int pidfd, int *status);

/* One line of /proc/PID/maps. */
struct process_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;
    bool is_executable;
    const char *path; /* "" for anonymous memory */
};

/* Parses the line at `*text`, which it cuts into pieces, and moves on to the next. Returns false at the end. */
bool process_next_mapping(char **text, struct process_mapping *mapping);
