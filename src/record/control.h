/* Pauses, resumes and marks a recording when the recorder gets a signal. */
#pragma once

#include <signal.h>

#include "record/engine.h"

#define SIGNAL_TOGGLE SIGUSR1
#define SIGNAL_MARK SIGUSR2
/* A script that does not know the state uses these. */
#define SIGNAL_PAUSE (SIGRTMIN + 1)
#define SIGNAL_RESUME (SIGRTMIN + 2)

struct control {
    bool is_paused;
    bool was_ever_paused;
    bool keeps_engine_paused; /* it only follows the tasks */
    uint64_t marks;
};

bool control_owns_signal(int signal);
void control_obey(struct control *control, struct recording *recording, struct engine *engine, int signal);
void control_set_paused(struct control *control, struct recording *recording, struct engine *engine, bool paused,
                        uint64_t time);
