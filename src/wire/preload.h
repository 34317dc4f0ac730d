/* How the agent gets into a program at exec. The recorder does this for the command, and the agent for every exec
 * after that.
 *
 * Two entries go at the very end of the environment: an LD_PRELOAD that overrides any earlier one, and the place of
 * the hub. The agent cuts them off again before any of the program's code runs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PRELOAD_LIBRARIES "LD_PRELOAD="
#define PRELOAD_HUB "SONDE_AGENT="

enum preload_obstacle {
    PRELOAD_POSSIBLE,
    PRELOAD_NOT_A_PROGRAM, /* the exec is going to fail, or is the business of binfmt_misc */
    PRELOAD_STATIC,
    PRELOAD_OTHER_LOADER,
    PRELOAD_OTHER_MACHINE,
    PRELOAD_PRIVILEGED,
    PRELOAD_OUT_OF_REACH, /* the process can no longer open the agent or the hub */
};

struct preload {
    const char *agent_path;
    const char *hub_path;
};

/* Whether the loader of the program at `path`, or of a script's interpreter, would load the agent without a word. */
enum preload_obstacle preload_check(const struct preload *preload, const char *path);

/* Whether ptrace can do instead. A program that gains privilege would not get it while it is traced. */
static inline bool preload_allows_injection(enum preload_obstacle obstacle)
{
    return obstacle == PRELOAD_STATIC || obstacle == PRELOAD_OTHER_LOADER || obstacle == PRELOAD_OUT_OF_REACH;
}

/* The bytes that preload_extend needs. `environment` may be NULL. */
size_t preload_size(const struct preload *preload, char *const *environment);
/* Builds the longer environment in `memory`, which is aligned for pointers. One that has the loader list the libraries,
 * in place of running the program, is returned as it is. */
char **preload_extend(const struct preload *preload, char *const *environment, void *memory);
/* The two entries, or NULL if the environment does not end in them. */
char **preload_find(char *const *environment);
