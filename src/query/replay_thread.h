/* Turns one thread's steps into what a replay tells. A call is told only once it is known to pass the filters, which is
 * at its end or when one inside it has passed. */
#pragma once

#include "query/replay.h"
#include "query/selector.h"

struct replay_frame {
    struct replayed_call call;
    size_t first_argument; /* in `arguments` */
    size_t callee_depth;
    bool is_in_focus;
    bool is_visible; /* as far as can be told at its entry */
};

/* Set the first six fields, and zero the rest. */
struct thread_replay {
    const struct experiment *experiment;
    const struct selection *selection;
    struct replay_query query;
    replay_sink *sink;
    void *context;
    uint32_t thread;

    bool is_stopped; /* by the sink */
    /* The open calls, and then those that have just ended, which a value may still follow. */
    VEC(struct replay_frame) frames;
    size_t open_count;
    size_t told_count; /* the entries of this many have been told, if they are visible */
    struct buffer arguments;
    struct buffer result;
    uint64_t time;
    uint64_t end;
};

void thread_replay_deinit(struct thread_replay *replay);
/* False if the row is malformed. */
MUST_USE bool thread_replay_take(struct thread_replay *replay, const struct calls_row *row);
/* Calls that are still open are told as unfinished. */
void thread_replay_finish(struct thread_replay *replay);
