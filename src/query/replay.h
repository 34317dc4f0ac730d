/* Tells an experiment's traced calls one by one, a thread after another. Its memory follows the depth of the calls. */
#pragma once

#include "experiment/call_steps.h"
#include "experiment/experiment.h"
#include "query/filters.h"

struct replay_query {
    const struct filters *filters;
    uint64_t min_time; /* shorter calls are left out */
    size_t max_depth;  /* 1 keeps only the outermost calls that pass the filters */
};

enum replay_event {
    REPLAY_CALL,  /* a whole call, with nothing shown inside it */
    REPLAY_ENTER, /* of any other call; what concerns its end is not known yet */
    REPLAY_EXIT,
};

struct replayed_call {
    enum replay_event event;
    uint32_t thread;
    uint32_t frame;
    size_t depth; /* from 0 */
    enum call_entry entry;
    enum call_step end;
    uint64_t start;
    uint64_t duration; /* TIME_NEVER if it is not known */
    /* Runs of well-formed values, for call_value_read. */
    struct bytes arguments;
    struct bytes result;
};

/* Returns whether it wants more. */
typedef bool replay_sink(void *context, const struct replayed_call *call);

struct replay;

/* Fails if there is nothing to replay, or a filter matches nothing. The experiment may gain names and warnings. */
MUST_USE struct error *replay_create(struct experiment *experiment, struct replay_query query, struct replay **replay);
void replay_destroy(struct replay *replay);
DEFINE_RELEASE(replay)

/* Threads come in the order in which the file first has them. To be called once. */
MUST_USE struct error *replay_run(struct replay *replay, replay_sink *sink, void *context);
