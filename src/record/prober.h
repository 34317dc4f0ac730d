/* What `record` and `watch` share of probing: getting probes into the command or the running processes, and telling of
 * patterns that match nothing. */
#pragma once

#include <poll.h>

#include "os/process.h"
#include "probe/probes.h"
#include "record/launch.h"

struct probing {
    VEC(struct probe_request) requests;
    bool allows_traps;
};

struct prober {
    struct agents *agents;
    struct agents own_agents; /* unless an engine has some */
    struct probes *probes;
    struct pollfd bell;
    struct catalog_listener listener;
    void (*tell)(struct error *err); /* set by the owner */
    size_t live_links;               /* when they were last counted */
};

/* `agents` is NULL, or is drained by someone else. Call prober_deinit whatever it returns. */
MUST_USE struct error *prober_init(struct prober *prober, struct agents *agents, const struct probing *probing,
                                   enum desk_mode mode, struct probes_listener listener);
void prober_deinit(struct prober *prober);

/* Stands in for launcher_start. */
MUST_USE struct error *prober_start(struct prober *prober, struct launcher *launcher, char *const *command,
                                    int *exit_status);
MUST_USE struct error *prober_attach(struct prober *prober, const pid_list *pids);
void prober_drain(struct prober *prober);
/* Tells at once of each new pattern that has not matched so far. */
void prober_check_patterns(struct prober *prober);
/* Takes the probes out, and tells the listener of what was missed. */
void prober_finish(struct prober *prober);
