#include "record/ledger.h"

#include "base/clock.h"
#include "os/machine.h"
#include "os/process.h"

/* A smaller difference from a process's clock waits until it has grown. */
#define MIN_CORRECTION (100 * MICROSECOND)
/* What even a process that hardly entered the kernel takes to tear down, as a weight. */
#define DEPARTURE_BASE_WEIGHT (200 * MICROSECOND)
/* All of a program that could not be followed is missing, which outweighs any teardown. */
#define ESCAPEE_WEIGHT (1000 * SECOND)
enum { MAX_DEPARTURES = 65536 };

void ledger_init(struct ledger *ledger, struct tasks *tasks)
{
    struct ingest *ingest = tasks->ingest;
    *ledger = (struct ledger){.tasks = tasks, .clock_tick = machine_tick()};
    ledger->kernel_stack = ingest_stack(ingest, 0, ingest_marker(ingest, MARKER_KERNEL));
    ledger->unsampled_stack = ingest_stack(ingest, 0, ingest_marker(ingest, MARKER_UNSAMPLED));
}

void ledger_deinit(struct ledger *ledger)
{
    vec_deinit(&ledger->departures);
}

static void charge(struct ledger *ledger, enum event_kind kind, const struct event *event)
{
    ledger->charged += event->values[0];
    writer_add_event(ledger->tasks->ingest->writer, kind, event);
}

/* Charges `amount`, spent just before `time`, to a marker. */
static void charge_remainder(struct ledger *ledger, struct event event, uint64_t amount)
{
    event.duration = MIN(amount, event.time);
    event.time -= event.duration;
    event.values[0] = amount;
    if (amount)
        charge(ledger, EVENT_CPU_REMAINDER, &event);
}

/* Takes up to `most` off the process's stolen time, and returns how much that was. */
static uint64_t take_stolen(struct process *process, uint64_t most)
{
    uint64_t amount = MIN(process->account.stolen, most);
    process->account.stolen -= amount;
    return amount;
}

/* Likewise, for time that the thread is then not charged. */
static uint64_t deduct_stolen(struct thread *thread, uint64_t most)
{
    uint64_t amount = take_stolen(thread->process, most);
    thread->account.surplus -= (int64_t)amount;
    return amount;
}

void ledger_charge_sample(struct ledger *ledger, struct thread *thread, uint64_t time, uint64_t period, uint32_t stack)
{
    /* Jitter stays in the debt, so that most samples weigh exactly one period. */
    uint64_t debt = thread->account.debt;
    uint64_t weight = debt >= period && debt - period < period / 8 ? period : debt;
    thread->account.debt -= weight;
    thread->account.last_stack = stack;
    weight -= deduct_stolen(thread, weight / 2);
    charge(ledger, EVENT_CPU_SAMPLE,
           &(struct event){time, .thread = thread->id, stack, thread->cpu_plus_one, .values = {weight}});
}

static void flush_pending(struct ledger *ledger, struct thread *thread)
{
    struct event *pending = &thread->account.pending;
    pending->values[0] -= deduct_stolen(thread, pending->values[0]);
    thread->process->account.kernel += pending->values[0];
    if (pending->values[0])
        charge(ledger, EVENT_CPU_REMAINDER, pending);
    pending->values[0] = 0;
}

static void add_pending(struct ledger *ledger, struct thread *thread, uint64_t time, uint64_t amount)
{
    struct event *pending = &thread->account.pending;
    if (thread->cpu_plus_one && thread->cpu_plus_one != pending->cpu_plus_one) {
        flush_pending(ledger, thread);
        pending->cpu_plus_one = thread->cpu_plus_one;
    }
    if (pending->values[0] == 0)
        *pending = (struct event){time_between(amount, time), .thread = thread->id, ledger->kernel_stack,
                                  pending->cpu_plus_one};
    pending->duration = time_between(pending->time, time);
    pending->values[0] += amount;
}

void ledger_charge_kernel(struct ledger *ledger, struct thread *thread, uint64_t time, uint64_t since)
{
    uint64_t amount = time_between(since, thread->account.debt);
    thread->account.debt -= amount;
    thread->account.last_stack = ledger->kernel_stack;
    add_pending(ledger, thread, time, amount);
}

void ledger_charge_estimate(struct ledger *ledger, struct thread *thread, uint64_t time, uint32_t stack)
{
    uint64_t amount = thread->account.debt - deduct_stolen(thread, thread->account.debt);
    thread->account.debt = 0;
    charge_remainder(ledger, (struct event){time, .thread = thread->id, stack, thread->cpu_plus_one}, amount);
}

void ledger_write_off(struct ledger *ledger, struct thread *thread, uint64_t time)
{
    ledger_charge_estimate(ledger, thread, time, ledger->unsampled_stack);
}

void ledger_note_loss(struct ledger *ledger)
{
    ledger->lost_lately = ledger->lost_ever = true;
}

/* Memory stays bounded: each pair of neighbours becomes one. */
static void halve_departures(struct ledger *ledger)
{
    struct departure *items = ledger->departures.items;
    ledger->departures.count /= 2;
    for (size_t i = 0; i < ledger->departures.count; i++) {
        uint64_t weight = items[2 * i].weight + items[2 * i + 1].weight;
        items[i] = items[2 * i + (items[2 * i + 1].weight > items[2 * i].weight)];
        items[i].weight = weight;
    }
}

void ledger_clear_thread(struct ledger *ledger, struct thread *thread, uint64_t time)
{
    flush_pending(ledger, thread);
    ledger_write_off(ledger, thread, time);
}

void ledger_close_thread(struct ledger *ledger, struct thread *thread, uint64_t time)
{
    ledger_clear_thread(ledger, thread, time);

    const struct process *process = thread->process;
    if (process->threads.count > 1)
        return;
    if (process->pid == ledger->tasks->command_pid) {
        ledger->command =
            (struct departure){thread->id, process->id, time, process->account.total + process->account.stolen};
        return;
    }
    if (ledger->departures.count == MAX_DEPARTURES)
        halve_departures(ledger);
    uint64_t weight = process->has_escaped ? ESCAPEE_WEIGHT : process->account.kernel + DEPARTURE_BASE_WEIGHT;
    vec_push(&ledger->departures, (struct departure){thread->id, process->id, time, weight});
}

void ledger_reset_clocks(struct ledger *ledger)
{
    vec_for(entry, &ledger->tasks->processes) {
        struct process_account *account = &(*entry)->account;
        *account = (struct process_account){.kernel = account->kernel};
        process_cpu_time((*entry)->pid, &account->clock_base);
    }
}

void ledger_read_clocks(struct ledger *ledger, bool of_all)
{
    vec_for(entry, &ledger->tasks->processes) {
        struct process *process = *entry;
        if (of_all || process->account.is_active || ledger->lost_lately)
            process_cpu_time(process->pid, &process->account.clock);
    }
}

/* Time that the clock has and the context switches lack is the switches' own, unless records were lost. */
static void add_missing(struct ledger *ledger, struct process *process, uint64_t missing, uint64_t time)
{
    uint64_t recent = 0;
    vec_for(thread, &process->threads)
        recent += (*thread)->account.recent;
    vec_for(entry, &process->threads) {
        struct thread *thread = *entry;
        uint64_t amount = recent ? share_of(missing, thread->account.recent, recent) : missing / process->threads.count;
        process->account.total += amount;
        thread->account.surplus += (int64_t)amount;
        if (ledger->lost_lately)
            charge_remainder(ledger, (struct event){time, .thread = thread->id, ledger->unsampled_stack}, amount);
        else if (amount)
            add_pending(ledger, thread, time, amount);
    }
}

static void correct_by_clock(struct ledger *ledger, struct process *process, uint64_t time)
{
    struct process_account *account = &process->account;
    uint64_t clock = time_between(account->clock_base, account->clock);
    /* The clock lags by up to a tick for each thread that was running as it was read. */
    uint64_t lag = ledger->clock_tick / 4;
    vec_for(thread, &process->threads)
        lag += MIN((*thread)->account.recent + (*thread)->account.debt, ledger->clock_tick);

    if (clock >= account->total + MIN_CORRECTION) {
        uint64_t missing = clock - account->total;
        uint64_t returned = take_stolen(process, missing);
        account->total += returned;
        add_missing(ledger, process, missing - returned, time);
    } else if (account->total >= clock + lag + MIN_CORRECTION) {
        account->stolen += account->total - clock - lag;
        account->total = clock + lag;
    }
}

void ledger_settle(struct ledger *ledger, uint64_t time)
{
    vec_for(entry, &ledger->tasks->processes) {
        struct process *process = *entry;
        if (process->account.clock)
            correct_by_clock(ledger, process, time);
        else if (!process->account.is_active)
            continue;
        vec_for(thread, &process->threads) {
            flush_pending(ledger, *thread);
            (*thread)->account.recent = 0;
        }
        process->account.is_active = false;
        process->account.clock = 0;
    }
    ledger->lost_lately = false;
}

/* The kernel reports an exit before it frees the process's memory and closes its files, so the process lives that much
 * longer than its records. It was gone by `end`. */
static void charge_departure(struct ledger *ledger, const struct departure *departure, uint64_t amount, uint64_t end)
{
    const struct tasks *tasks = ledger->tasks;
    uint64_t time = departure->time;
    if (amount && time < end && !ledger->lost_ever && tasks->switch_source == SWITCHES_FROM_ENGINE) {
        time = MIN(time + amount, end);
        writer_add_fact(tasks->ingest->writer, (struct fact_row){FACT_THREAD_END, departure->thread, time});
        writer_add_fact(tasks->ingest->writer, (struct fact_row){FACT_PROCESS_END, departure->process, time});
    }
    /* Every moment of user code lies between two records, so what lies outside them was spent in the kernel. */
    uint32_t stack = ledger->lost_ever || tasks->has_escapees ? ledger->unsampled_stack : ledger->kernel_stack;
    charge_remainder(ledger, (struct event){time, .thread = departure->thread, stack}, amount);
}

void ledger_reconcile(struct ledger *ledger, uint64_t own, uint64_t total, uint64_t time)
{
    uint64_t weights = 0;
    vec_for(departure, &ledger->departures)
        weights += departure->weight;
    uint64_t rest = time_between(ledger->command.weight, own);
    charge_departure(ledger, &ledger->command, weights ? rest : MAX(rest, time_between(ledger->charged, total)), time);

    uint64_t missing = time_between(ledger->charged, total);
    vec_for(departure, &ledger->departures)
        charge_departure(ledger, departure, share_of(missing, departure->weight, weights), time);
}
