/* Puts perf events on every thread of processes that are running. */
#pragma once

#include "record/perf_events.h"

/* The threads are added to `tasks` as of time 0. */
MUST_USE struct error *perf_attach(struct perf_events *events, struct tasks *tasks, const pid_list *pids);
