/* Starts the command exactly as it would have started without sonde, and stands in for it towards signals. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

#include "util/error.h"

/* Takes charge of the command from before its exec until after. The command waits until `release` is called. */
struct escort {
    void (*run)(void *context, pid_t pid, void (*release)(void *gate), void *gate);
    void *context;
};

struct launcher {
    struct escort escort; /* optional */
    int signal_fd;
    /* What sonde inherited, and changes for its own sake. */
    sigset_t mask;
    struct sigaction child_action;
    struct rlimit files;

    pid_t pid; /* 0 before the start */
    bool has_ended;
    int status; /* as wait(2) gives it */
    uint64_t own_cpu_time;
    uint64_t user_time; /* these two include the descendants that it waited for */
    uint64_t system_time;
};

/* From here on, the signals that would end sonde arrive on `signal_fd` instead. Call it before opening any file. */
MUST_USE struct error *launcher_init(struct launcher *launcher);
void launcher_deinit(struct launcher *launcher);

/* If exec fails, `exit_status` is set to 126 or 127 as a shell would. */
MUST_USE struct error *launcher_start(struct launcher *launcher, char *const *command, char *const *environment,
                                      int *exit_status);
/* Whether the command has exited, and is still to be reaped. */
bool launcher_has_zombie(const struct launcher *launcher);
void launcher_reap(struct launcher *launcher);
/* What a shell would give as its status. */
int launcher_exit_status(const struct launcher *launcher);
