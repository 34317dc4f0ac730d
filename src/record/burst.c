#include "record/burst.h"

#include <stdbool.h>

#include "base/clock.h"
#include "base/macros.h"

#define WINDOW (50 * MILLISECOND)
/* A sample costs the target about 6 microseconds. */
#define MIN_PERIOD (50 * MICROSECOND)

enum {
    MIN_EXITS = 6,
    SAMPLES_PER_LIFE = 4,
    /* A burst starts when more than 1/START_SHARE of the CPU time is missed, and stops below 1/STOP_SHARE. */
    START_SHARE = 10,
    STOP_SHARE = 25,
};

uint64_t burst_usual_period(uint64_t steady_period)
{
    return MAX(steady_period / SAMPLES_PER_LIFE / 2, MIN_PERIOD);
}

void burst_note_exit(struct burst *burst, uint64_t cpu_time)
{
    if (cpu_time > SAMPLES_PER_LIFE * burst->steady_period)
        return;
    burst->exits++;
    burst->lives += cpu_time;
    burst->missed += cpu_time % burst->steady_period;
}

static uint64_t fitting_period(const struct burst *burst)
{
    uint64_t period = burst->lives / burst->exits / SAMPLES_PER_LIFE;
    period = MIN(period, burst->steady_period / SAMPLES_PER_LIFE);
    period = MAX(period, MAX(MIN_PERIOD, burst->steady_period / 20));
    if (burst->fixed_period)
        period = burst->fixed_period;
    return period < burst->steady_period ? period : 0;
}

void burst_judge(struct burst *burst, uint64_t now, uint64_t cpu_total)
{
    uint64_t cpu = cpu_total - burst->cpu_at_start;
    bool must_start = !burst->period && burst->exits >= MIN_EXITS && burst->missed * START_SHARE > cpu;
    /* A window ends by CPU time too, so that short tasks count however thinly they are spread over the wall time. */
    bool is_over = now - burst->start >= WINDOW && cpu >= (burst->period ? WINDOW / 10 : WINDOW);
    if (!must_start && !is_over)
        return;
    bool goes_on = burst->period && burst->missed * STOP_SHARE > cpu;
    *burst = (struct burst){.steady_period = burst->steady_period,
                            .period = must_start || goes_on ? fitting_period(burst) : 0,
                            .fixed_period = burst->fixed_period,
                            .start = now,
                            .cpu_at_start = cpu_total};
}
