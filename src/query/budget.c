#include "query/budget.h"

#include "query/tally.h"
#include "util/id_map.h"

/* A sample tells only roughly when its time was spent, so a slice should hold several. */
#define MIN_SLICE (2 * MILLISECOND)
#define USUAL_SLICE (10 * MILLISECOND)
enum { USUAL_SLICES = 100, MAX_SLICES = 8192, SPARSE_SAMPLES_PER_SLICE = 8 };
/* Other than the first of a process, a thread with less than 1/WORKER_SHARE of the busiest one's CPU time is in the
 * background. */
enum { WORKER_SHARE = 10 };

/* It starts as enum budget_part does. Waits are served in this order. */
enum claim {
    CLAIM_USER,
    CLAIM_SYSTEM,
    CLAIM_UNSAMPLED,
    CLAIM_CHILDREN,
    CLAIM_PREEMPTED, /* of a thread that is not in the background: had it run, nothing else would have counted */
    CLAIM_MAIN_WAIT,
    CLAIM_WORKER_WAIT,
    CLAIM_BACKGROUND_WAIT,
    CLAIM_MAIN_AWAITING,
    CLAIM_OTHER_AWAITING,
    CLAIM_COUNT
};

struct slice {
    uint64_t claimed[CLAIM_COUNT];
    uint64_t granted[CLAIM_COUNT];
    uint64_t gap; /* what is left of a slice that was recorded */
};

struct division {
    const struct experiment *experiment;
    struct budget *budget;
    uint64_t slice_time;
    VEC(struct slice) slices;
    enum claim *wait_claims; /* by thread */
    enum claim *cpu_claims;  /* by stack */
    bool is_granted;         /* the first pass is over */
    struct id_map item_by_key;
};

void budget_deinit(struct budget *budget)
{
    vec_deinit(&budget->items);
}

static enum claim *classify_stacks(const struct experiment *experiment)
{
    SCOPED_FREE enum claim *by_object = xcalloc(experiment->objects.count, sizeof *by_object);
    for (size_t i = 0; i < experiment->objects.count; i++) {
        const char *path = experiment->objects.items[i].path;
        by_object[i] = strcmp(path, MARKER_KERNEL) == 0      ? CLAIM_SYSTEM
                       : strcmp(path, MARKER_UNSAMPLED) == 0 ? CLAIM_UNSAMPLED
                                                             : CLAIM_USER;
    }
    enum claim *claims = xcalloc(experiment->stacks.count, sizeof *claims);
    for (size_t i = 1; i < experiment->stacks.count; i++) {
        const struct stack_row *stack = &experiment->stacks.items[i];
        enum claim own = by_object[experiment->frames.items[stack->frame].object];
        claims[i] = own != CLAIM_USER ? own : claims[stack->parent];
    }
    return claims;
}

static struct error *rank_threads(struct division *self)
{
    const struct experiment *experiment = self->experiment;
    const struct metric *cpu = experiment_find_metric(experiment, "cpu");
    if (!cpu)
        return error_create("%s holds no CPU time", experiment->path);
    SCOPED(tally_deinit) struct tally tally = {0};
    TRY(tally_metric(experiment, cpu, (struct event_selection){0}, &tally));

    uint64_t most = 0;
    for (size_t i = 0; i < experiment->threads.count; i++)
        most = MAX(most, tally.by_thread[i]);
    for (size_t i = 0; i < experiment->threads.count; i++) {
        const struct experiment_thread *thread = &experiment->threads.items[i];
        const struct experiment_process *process = &experiment->processes.items[thread->process];
        bool is_first = thread->tid == process->pid;
        bool is_worker = is_first || tally.by_thread[i] > most / WORKER_SHARE;
        self->wait_claims[i] = is_first && !process->parent ? CLAIM_MAIN_WAIT
                               : is_worker                  ? CLAIM_WORKER_WAIT
                                                            : CLAIM_BACKGROUND_WAIT;
    }
    return NULL;
}

static enum claim claim_of(const struct division *self, enum event_kind kind, const struct event *event)
{
    const struct experiment *experiment = self->experiment;
    enum claim wait_claim = self->wait_claims[event->thread];
    if (kind == EVENT_AWAITING)
        return wait_claim == CLAIM_MAIN_WAIT ? CLAIM_MAIN_AWAITING : CLAIM_OTHER_AWAITING;
    if (kind == EVENT_PREEMPTED && wait_claim != CLAIM_BACKGROUND_WAIT)
        return CLAIM_PREEMPTED;
    if (kind == EVENT_BLOCKED || kind == EVENT_PREEMPTED)
        return wait_claim;
    if (experiment->processes.items[experiment->threads.items[event->thread].process].parent)
        return CLAIM_CHILDREN;
    return self->cpu_claims[event->stack];
}

static void add_to_budget(struct division *self, enum claim claim, const struct event *event, uint64_t amount)
{
    struct budget *budget = self->budget;
    enum budget_part part = (enum budget_part)MIN((int)claim, BUDGET_WAITING);
    budget->parts[part] += amount;
    if (part < BUDGET_CHILDREN || !amount)
        return;
    struct budget_item item = {part, self->experiment->threads.items[event->thread].process,
                               part == BUDGET_WAITING ? event->stack : 0};
    uint32_t index =
        id_map_intern(&self->item_by_key, id_pair(item.process, item.stack), (uint32_t)budget->items.count);
    if (index == budget->items.count)
        vec_push(&budget->items, item);
    budget->items.items[index].amount += amount;
}

/* In the first pass an event claims its part of each slice, and in the second it collects what was granted. */
static void visit(struct division *self, enum event_kind kind, const struct event *event)
{
    enum claim claim = claim_of(self, kind, event);
    uint64_t value = event->values[0];
    uint64_t start = event->duration ? event->time : time_between(value, event->time);
    uint64_t end = MAX(event->time + event->duration, start + 1);
    uint64_t collected = 0;
    for (size_t i = start / self->slice_time; i < self->slices.count && i * self->slice_time < end; i++) {
        struct slice *slice = &self->slices.items[i];
        uint64_t overlap = MIN(end, (i + 1) * self->slice_time) - MAX(start, i * self->slice_time);
        uint64_t amount = share_of(value, overlap, end - start);
        if (self->is_granted)
            collected += share_of(amount, slice->granted[claim], slice->claimed[claim]);
        else
            slice->claimed[claim] += amount;
    }
    if (self->is_granted)
        add_to_budget(self, claim, event, collected);
}

static struct error *visit_all(struct division *self)
{
    SCOPED(event_batch_deinit) struct event_batch batch = {0};
    vec_for(chunk, &self->experiment->event_chunks) {
        uint32_t kind = chunk->header.subkind;
        if (kind < EVENT_CPU_SAMPLE || kind > EVENT_AWAITING)
            continue;
        TRY(experiment_read_events(self->experiment, chunk, &batch));
        for (size_t i = 0; i < batch.count; i++)
            visit(self, kind, &batch.events[i]);
    }
    return NULL;
}

static void grant(struct slice *slice, uint64_t length)
{
    const uint64_t *claimed = slice->claimed;
    uint64_t busy = claimed[CLAIM_USER] + claimed[CLAIM_SYSTEM] + claimed[CLAIM_UNSAMPLED] + claimed[CLAIM_CHILDREN];
    uint64_t idle = time_between(busy, length);
    /* A gap in a busy slice that no working thread accounts for comes from the rough placing of samples. */
    if (busy > length / 2)
        idle = MIN(idle, claimed[CLAIM_PREEMPTED] + claimed[CLAIM_MAIN_WAIT] + claimed[CLAIM_WORKER_WAIT]);
    for (enum claim claim = CLAIM_USER; claim <= CLAIM_CHILDREN; claim++)
        slice->granted[claim] = share_of(length - idle, claimed[claim], busy);
    for (enum claim claim = CLAIM_PREEMPTED; claim < CLAIM_COUNT; claim++) {
        slice->granted[claim] = MIN(idle, claimed[claim]);
        idle -= slice->granted[claim];
    }
    slice->gap = busy || claimed[CLAIM_PREEMPTED] || claimed[CLAIM_MAIN_WAIT] ? idle : 0;
}

/* Short waits and time in the kernel are stored in pools, which spread them more evenly than they came. That crowds
 * some slices and leaves gaps in others, so the gaps go to what was crowded out. */
static void fill_gaps(struct division *self)
{
    uint64_t gaps = 0;
    uint64_t denied = 0;
    vec_for(slice, &self->slices) {
        gaps += slice->gap;
        for (enum claim claim = CLAIM_USER; claim <= CLAIM_MAIN_WAIT; claim++)
            denied += time_between(slice->granted[claim], slice->claimed[claim]);
    }
    vec_for(slice, &self->slices)
        for (enum claim claim = CLAIM_USER; claim <= CLAIM_MAIN_WAIT; claim++)
            slice->granted[claim] +=
                share_of(time_between(slice->granted[claim], slice->claimed[claim]), MIN(gaps, denied), denied);
}

static struct error *divide(struct division *self)
{
    struct budget *budget = self->budget;
    TRY(rank_threads(self));
    TRY(visit_all(self));
    for (size_t i = 0; i < self->slices.count; i++)
        grant(&self->slices.items[i], MIN(self->slice_time, budget->wall - i * self->slice_time));
    fill_gaps(self);
    self->is_granted = true;
    TRY(visit_all(self));

    uint64_t sum = 0;
    for (size_t part = 0; part < BUDGET_UNRECORDED; part++)
        sum += budget->parts[part];
    budget->parts[BUDGET_UNRECORDED] = time_between(sum, budget->wall);
    return NULL;
}

struct error *budget_compute(const struct experiment *experiment, struct budget *budget)
{
    const struct run_fact *wall = &experiment->facts[FACT_WALL_TIME];
    *budget = (struct budget){.wall = wall->known ? wall->number : experiment->duration};
    struct division self = {experiment, budget, .cpu_claims = classify_stacks(experiment)};
    self.wait_claims = xcalloc(experiment->threads.count, sizeof *self.wait_claims);
    self.slice_time = MAX(CLAMP(budget->wall / USUAL_SLICES, MIN_SLICE, USUAL_SLICE), budget->wall / MAX_SLICES);
    uint64_t rate = experiment->facts[FACT_FREQUENCY].number;
    if (rate && rate < SECOND / MILLISECOND)
        self.slice_time = MAX(self.slice_time, SPARSE_SAMPLES_PER_SLICE * SECOND / rate);
    vec_resize(&self.slices, budget->wall / self.slice_time + 1);

    struct error *err = divide(&self);
    vec_deinit(&self.slices);
    id_map_deinit(&self.item_by_key);
    free(self.wait_claims);
    free(self.cpu_claims);
    return err;
}
