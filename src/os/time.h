/* The system's clocks, in nanoseconds. */
#pragma once

#include <sys/time.h>
#include <time.h>

#include "base/clock.h"

static inline uint64_t timespec_to_time(struct timespec value)
{
    return (uint64_t)value.tv_sec * SECOND + (uint64_t)value.tv_nsec;
}

static inline uint64_t timeval_to_time(struct timeval value)
{
    return (uint64_t)value.tv_sec * SECOND + (uint64_t)value.tv_usec * MICROSECOND;
}

static inline struct timespec time_to_timespec(uint64_t time)
{
    return (struct timespec){.tv_sec = (time_t)(time / SECOND), .tv_nsec = (long)(time % SECOND)};
}

/* 0 if the clock cannot be read, as when it is that of a process that has gone. */
static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec value;
    return clock_gettime(clock, &value) == 0 ? timespec_to_time(value) : 0;
}

/* The clock that all collectors stamp their records with. */
static inline uint64_t time_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}
