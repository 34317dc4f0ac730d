#include "probe/meter.h"

#include "base/clock.h"
#include "inject/agent_merge.h"
#include "os/file.h"
#include "os/time.h"

void meter_deinit(struct meter *meter)
{
    vec_deinit(&meter->reading);
    vec_deinit(&meter->ended);
    vec_deinit(&meter->live);
}

/* Its clock is closed to other processes. This lags by up to a tick while it runs; 0 if it has gone. */
static uint64_t cpu_time_of(const struct seat *seat)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    bool is_known = file_read(&text, "/proc/%d/task/%d/schedstat", seat->pid, seat->tid);
    return is_known ? strtoull(buffer_text(&text), NULL, 10) : 0;
}

static void make_room(struct meter *meter, const struct catalog *catalog)
{
    vec_resize(&meter->ended, catalog->probes.count);
    vec_resize(&meter->live, catalog->probes.count);
    vec_resize(&meter->reading, catalog->probes.count);
}

/* A thread can end inside a call, and takes its clock with it. Looking at that may take a fiftieth of the time. */
static void look_at_cpu(struct meter *meter, struct seat *seat)
{
    uint64_t start = time_now();
    if (!seat->shared->running_count || (!meter->is_reading && start < seat->next_cpu_look))
        return;
    uint64_t cpu_time = cpu_time_of(seat);
    seat->cpu_time = MAX(seat->cpu_time, cpu_time);
    meter->next_cpu_look = MAX(meter->next_cpu_look, start) + 50 * (time_now() - start);
    seat->next_cpu_look = meter->next_cpu_look;
}

static void add_timer(struct meter_sums *sums, const struct wire_timer *timer, const struct seat *seat, uint64_t now,
                      double time_per_stamp)
{
    uint64_t so_far = timer->slot ? time_between(timer->start, now) : 0;
    sums->calls += timer->calls;
    sums->wall += (uint64_t)((double)(timer->wall + so_far) * time_per_stamp);
    sums->cpu += timer->cpu + (timer->slot ? time_between(timer->cpu_start, seat->cpu_time) : 0);
    sums->longest = MAX(sums->longest, (uint64_t)((double)MAX(timer->longest, so_far) * time_per_stamp));
    sums->running += timer->slot && !seat->has_ended;
    sums->finished += timer->sequence / TIMER_PHASES;
    sums->finished_wall += (uint64_t)((double)timer->wall * time_per_stamp);
}

void meter_take(struct meter *meter, struct seat *seat, const struct catalog *catalog, const struct agents *agents)
{
    /* Both clocks are read first: a call that a later look finds running was certainly running then. */
    if (catalog->settings.mode == DESK_CPU_TIMERS && !seat->has_ended)
        look_at_cpu(meter, seat);
    if (!meter->is_reading && !seat->has_ended)
        return;
    make_room(meter, catalog);
    struct stamp_reading now = agent_read_stamp(&agents->settings);
    double time_per_stamp = agent_time_per_stamp(agents, now);
    for (uint32_t id = 0; id < catalog->probes.count; id++) {
        /* A probe may have been of the other kind before. */
        meter->ended.items[id].calls += seat_take_count(seat, id);
        struct wire_timer timer;
        if (!seat_read_timer(seat, id, &timer))
            timer.slot = 0;
        add_timer(seat->has_ended ? &meter->ended.items[id] : &meter->live.items[id], &timer, seat, now.stamp,
                  time_per_stamp);
    }
}

void meter_begin_reading(struct meter *meter)
{
    meter->live.count = 0;
    meter->is_reading = true;
}

void meter_end_reading(struct meter *meter, const struct catalog *catalog)
{
    make_room(meter, catalog);
    for (size_t id = 0; id < catalog->probes.count; id++) {
        struct meter_sums *reading = &meter->reading.items[id];
        const struct meter_sums *ended = &meter->ended.items[id];
        const struct meter_sums *live = &meter->live.items[id];
        *reading = (struct meter_sums){MAX(reading->calls, ended->calls + live->calls),
                                       MAX(reading->wall, ended->wall + live->wall),
                                       MAX(reading->cpu, ended->cpu + live->cpu),
                                       MAX(reading->longest, MAX(ended->longest, live->longest)),
                                       live->running,
                                       MAX(reading->finished, ended->finished + live->finished),
                                       MAX(reading->finished_wall, ended->finished_wall + live->finished_wall)};
    }
    meter->is_reading = false;
}
