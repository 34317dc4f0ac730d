#include "record/ticks.h"

#include "base/clock.h"

enum { RESTING_TIMERS = 16384 };

void ticks_init(struct ticks *ticks, struct off_cpu *off_cpu, uint32_t cpu_limit, uint64_t period)
{
    *ticks = (struct ticks){&off_cpu->recording->ledger, off_cpu, .period = period};
    ticks->resting = xcalloc(RESTING_TIMERS, sizeof *ticks->resting);
    vec_resize(&ticks->cpus, cpu_limit);
}

void ticks_deinit(struct ticks *ticks)
{
    vec_deinit(&ticks->cpus);
    free(ticks->resting);
}

/* Charges the ticks that are more than `slack` overdue. Of the timer's phase, only the last `run` is certainly this
 * thread's. */
static void charge_overdue(struct ticks *ticks, struct tick_cpu *cpu, uint64_t slack, uint64_t run)
{
    struct tick_timer *timer = &cpu->timer;
    if (timer->phase < timer->period + slack || ticks->are_per_cpu)
        return;
    timer->phase -= (timer->phase - slack) / timer->period * timer->period;
    uint64_t since = MIN(timer->phase, run);
    if (cpu->is_throttled)
        ledger_write_off(ticks->ledger, cpu->thread, cpu->since);
    else
        ledger_charge_kernel(ticks->ledger, cpu->thread, cpu->since - since, since);
}

static void run_until(struct ticks *ticks, struct tick_cpu *cpu, uint64_t time)
{
    uint64_t duration = time_between(cpu->since, time);
    cpu->since += duration;
    cpu->timer.phase += duration;
    ledger_add_running(ticks->ledger, cpu->thread, duration);
    charge_overdue(ticks, cpu, cpu->timer.period / 2, cpu->since - cpu->arrival);
}

void ticks_arrive(struct ticks *ticks, uint32_t cpu_number, struct thread *thread, uint64_t stream, uint64_t time)
{
    struct tick_cpu *cpu = &ticks->cpus.items[cpu_number];
    if (cpu->thread == thread) {
        run_until(ticks, cpu, time);
        cpu->timer.stream = stream ? stream : cpu->timer.stream;
        return;
    }
    ticks_leave(ticks, cpu_number, ABSENCE_BLOCKED);
    if (thread->cpu_plus_one)
        ticks_leave(ticks, thread->cpu_plus_one - 1, ABSENCE_BLOCKED);
    off_cpu_end(ticks->off_cpu, thread, time);
    thread->cpu_plus_one = cpu_number + 1;

    const struct tick_timer *resting = &ticks->resting[stream % RESTING_TIMERS];
    cpu->timer = stream && resting->stream == stream ? *resting : (struct tick_timer){stream, ticks->period};
    cpu->thread = thread;
    cpu->since = cpu->arrival = time;
}

void ticks_observe(struct ticks *ticks, uint32_t cpu_number, struct thread *thread, uint64_t stream, uint64_t time)
{
    const struct absence *absence = &thread->absence;
    if (absence->kind == ABSENCE_ASSUMED)
        ticks_arrive(ticks, cpu_number, thread, stream,
                     MAX(absence->charged_until, ticks->cpus.items[cpu_number].since));
    ticks_arrive(ticks, cpu_number, thread, stream, time);
}

void ticks_sample(struct ticks *ticks, uint32_t cpu_number, uint64_t period, uint32_t stack)
{
    struct tick_cpu *cpu = &ticks->cpus.items[cpu_number];
    cpu->timer.period = MAX(period, 1);
    cpu->timer.phase = 0;
    ledger_charge_sample(ticks->ledger, cpu->thread, cpu->since, period, stack);
}

void ticks_exit(struct ticks *ticks, uint32_t cpu_number)
{
    struct tick_cpu *cpu = &ticks->cpus.items[cpu_number];
    charge_overdue(ticks, cpu, MIN(cpu->timer.period / 4, 20 * MICROSECOND), cpu->since - cpu->arrival);
}

void ticks_leave(struct ticks *ticks, uint32_t cpu_number, enum absence_kind why)
{
    struct tick_cpu *cpu = &ticks->cpus.items[cpu_number];
    if (!cpu->thread)
        return;
    ticks->resting[cpu->timer.stream % RESTING_TIMERS] = cpu->timer;
    off_cpu_begin(ticks->off_cpu, cpu->thread, why, cpu->since);
    cpu->thread->cpu_plus_one = 0;
    cpu->thread = NULL;
}

void ticks_advance(struct ticks *ticks, uint64_t time)
{
    vec_for(cpu, &ticks->cpus)
        if (cpu->thread)
            run_until(ticks, cpu, time);
}

void ticks_change_period(struct ticks *ticks, uint64_t period)
{
    ticks->period = period;
    vec_for(cpu, &ticks->cpus)
        cpu->timer = (struct tick_timer){.period = period};
}
