#include "experiment/load.h"

#include "experiment/table.h"

enum { MAX_METRICS = 4096 };

/* Each loader returns false for a row that refers to something that has not been defined. */

struct bytes load_bytes(struct experiment *experiment, struct bytes bytes)
{
    return (struct bytes){(const uint8_t *)arena_copy(&experiment->arena, bytes), bytes.size};
}

static bool load_string(struct experiment *experiment, const void *data)
{
    const struct string_row *row = data;
    vec_push(&experiment->strings, arena_copy(&experiment->arena, row->text));
    return true;
}

static bool load_object(struct experiment *experiment, const void *data)
{
    const struct object_row *row = data;
    vec_push(&experiment->objects, (struct experiment_object){.kind = row->kind,
                                                              .path = arena_copy(&experiment->arena, row->path),
                                                              .build_id = load_bytes(experiment, row->build_id),
                                                              .size = row->size,
                                                              .modified = row->modified});
    return true;
}

static bool load_frame(struct experiment *experiment, const void *data)
{
    const struct frame_row *row = data;
    if (row->object >= experiment->objects.count)
        return false;
    vec_push(&experiment->frames, (struct experiment_frame){.object = row->object, .offset = row->offset});
    return true;
}

static bool load_stack(struct experiment *experiment, const void *data)
{
    const struct stack_row *row = data;
    if (row->parent >= experiment->stacks.count || row->frame >= experiment->frames.count)
        return false;
    vec_push(&experiment->stacks, *row);
    return true;
}

static bool load_function(struct experiment *experiment, const void *data)
{
    const struct function_row *row = data;
    if (row->name >= experiment->strings.count || row->file >= experiment->strings.count)
        return false;
    vec_push(&experiment->functions, *row);
    return true;
}

static bool load_name(struct experiment *experiment, const void *data)
{
    const struct name_row *row = data;
    if (row->frame >= experiment->frames.count || row->function >= experiment->functions.count ||
        row->file >= experiment->strings.count)
        return false;
    struct experiment_frame *frame = &experiment->frames.items[row->frame];
    if (row->depth == 0)
        frame->first_name = (uint32_t)experiment->names.count;
    else if (row->depth != frame->name_count || frame->first_name + row->depth != experiment->names.count)
        return false;
    frame->name_count = row->depth + 1;
    vec_push(&experiment->names, *row);
    return true;
}

static bool load_process(struct experiment *experiment, const void *data)
{
    const struct process_row *row = data;
    if (row->parent >= experiment->processes.count)
        return false;
    struct experiment_process process = {.pid = row->pid, .parent = row->parent, .start = row->time, .end = TIME_NEVER};
    vec_push(&experiment->processes, process);
    return true;
}

static bool load_thread(struct experiment *experiment, const void *data)
{
    const struct thread_row *row = data;
    if (row->process >= experiment->processes.count)
        return false;
    vec_push(&experiment->threads,
             (struct experiment_thread){
                 .tid = row->tid, .process = row->process, .name = "", .start = row->time, .end = TIME_NEVER});
    return true;
}

static bool load_metric(struct experiment *experiment, const void *data)
{
    const struct metric_row *row = data;
    const char *name = arena_copy(&experiment->arena, row->name);
    struct metric *metric = (struct metric *)experiment_find_metric(experiment, name);
    if (!metric) {
        if (experiment->metrics.count == MAX_METRICS)
            return false;
        vec_push(&experiment->metrics,
                 (struct metric){.name = name,
                                 .unit = arena_copy(&experiment->arena, row->unit),
                                 .description = arena_copy(&experiment->arena, row->description)});
        metric = vec_last(&experiment->metrics);
    }
    if (metric->term_count == METRIC_MAX_TERMS || row->value >= EVENT_VALUE_COUNT)
        return false;
    metric->terms[metric->term_count++] = (struct metric_term){row->event_kind, row->value};
    return true;
}

static bool load_probe(struct experiment *experiment, const void *data)
{
    const struct probe_row *row = data;
    struct arena *arena = &experiment->arena;
    if (row->frame >= experiment->frames.count)
        return false;
    if (row->state == PROBE_STATE_REFUSED)
        vec_push(&experiment->refusals,
                 (struct experiment_refusal){arena_copy(arena, row->function), arena_copy(arena, row->object),
                                             arena_copy(arena, row->reason)});
    else if (row->state < PROBE_STATE_COUNT)
        vec_push(&experiment->probes, (struct experiment_probe){row->frame, row->state == PROBE_STATE_TRACED});
    return true;
}

static bool load_lock(struct experiment *experiment, const void *data)
{
    struct lock_row row = *(const struct lock_row *)data;
    if (row.process >= experiment->processes.count || row.stack >= experiment->stacks.count)
        return false;
    row.symbol = load_bytes(experiment, row.symbol);
    vec_push(&experiment->locks, row);
    return true;
}

static bool load_deadlock(struct experiment *experiment, const void *data)
{
    const struct deadlock_row *row = data;
    if (row->thread >= experiment->threads.count || row->lock >= experiment->locks.count ||
        row->stack >= experiment->stacks.count)
        return false;
    if (row->role < DEADLOCK_ROLE_COUNT)
        vec_push(&experiment->deadlocks, *row);
    return true;
}

static void load_mark(struct experiment *experiment, const struct fact_row *row)
{
    SCOPED_FREE char *numbered = xformat("mark%zu", experiment->marks.count + 1);
    const char *name = arena_copy(&experiment->arena, row->text.size ? row->text : text_bytes(numbered));
    vec_push(&experiment->marks, (struct experiment_mark){name, row->time});
}

static void load_pause(struct experiment *experiment, const struct fact_row *row)
{
    bool is_paused = experiment->pauses.count && vec_last(&experiment->pauses)->to == TIME_NEVER;
    if (row->key == FACT_PAUSE && !is_paused)
        vec_push(&experiment->pauses, (struct time_range){row->time, TIME_NEVER});
    else if (row->key == FACT_RESUME && is_paused)
        vec_last(&experiment->pauses)->to = row->time;
}

static void load_run_fact(struct experiment *experiment, const struct fact_row *row)
{
    struct bytes text = load_bytes(experiment, row->text);
    if (row->key == FACT_WARNING)
        vec_push(&experiment->warnings, (const char *)text.data);
    else if (row->key == FACT_LOST)
        experiment->lost += row->number;
    else if (row->key == FACT_MARK)
        load_mark(experiment, row);
    else if (row->key == FACT_PAUSE || row->key == FACT_RESUME)
        load_pause(experiment, row);
    else if (row->key == FACT_NOTE)
        vec_push(&experiment->notes, (struct experiment_note){(const char *)text.data, row->number});
    else if (row->key < FACT_RUN_KEY_COUNT)
        experiment->facts[row->key] = (struct run_fact){true, row->number, text};
}

static void load_process_fact(struct experiment *experiment, struct experiment_process *process,
                              const struct fact_row *row)
{
    switch (row->key) {
    case FACT_PROCESS_EXEC:
        vec_push(&experiment->programs, (struct experiment_program){.time = row->time,
                                                                    .name = arena_copy(&experiment->arena, row->text),
                                                                    .previous = process->program});
        process->program = (uint32_t)experiment->programs.count - 1;
        process->has_execed = true;
        break;
    case FACT_PROCESS_ARGUMENTS:
        if (process->has_execed)
            experiment->programs.items[process->program].arguments = load_bytes(experiment, row->text);
        break;
    case FACT_PROCESS_END:
        process->end = row->time;
        break;
    case FACT_PROCESS_STATUS:
        process->has_status = true;
        process->status = (int)(row->number & 0xffff);
        break;
    default:
        break;
    }
}

static void load_thread_fact(struct experiment *experiment, struct experiment_thread *thread,
                             const struct fact_row *row)
{
    if (row->key == FACT_THREAD_NAME)
        thread->name = arena_copy(&experiment->arena, row->text);
    else if (row->key == FACT_THREAD_END)
        thread->end = row->time;
}

static bool load_fact(struct experiment *experiment, const void *data)
{
    const struct fact_row *row = data;
    if (row->key < FACTS_OF_PROCESSES) {
        load_run_fact(experiment, row);
    } else if (row->key < FACTS_OF_THREADS) {
        if (row->subject >= experiment->processes.count)
            return false;
        load_process_fact(experiment, &experiment->processes.items[row->subject], row);
    } else if (row->key < FACTS_UNASSIGNED) {
        if (row->subject >= experiment->threads.count)
            return false;
        load_thread_fact(experiment, &experiment->threads.items[row->subject], row);
    }
    return true;
}

static bool (*const LOADERS[CHUNK_KIND_COUNT])(struct experiment *, const void *) = {
    [CHUNK_STRINGS] = load_string,    [CHUNK_OBJECTS] = load_object,     [CHUNK_FRAMES] = load_frame,
    [CHUNK_STACKS] = load_stack,      [CHUNK_FUNCTIONS] = load_function, [CHUNK_NAMES] = load_name,
    [CHUNK_PROCESSES] = load_process, [CHUNK_THREADS] = load_thread,     [CHUNK_METRICS] = load_metric,
    [CHUNK_FACTS] = load_fact,        [CHUNK_LABELS] = load_label,       [CHUNK_FILES] = load_file,
    [CHUNK_PROBES] = load_probe,      [CHUNK_LOCKS] = load_lock,         [CHUNK_DEADLOCKS] = load_deadlock,
};

void load_blanks(struct experiment *experiment)
{
    vec_push(&experiment->strings, "");
    vec_push(&experiment->objects, (struct experiment_object){.kind = OBJECT_MARKER, .path = "[unknown]"});
    vec_resize(&experiment->frames, 1);
    vec_resize(&experiment->stacks, 1);
    vec_resize(&experiment->functions, 1);
    vec_resize(&experiment->locks, 1);
    vec_push(&experiment->programs, (struct experiment_program){.name = ""});
    vec_resize(&experiment->processes, 1);
    vec_push(&experiment->threads, (struct experiment_thread){.name = ""});
}

/* A child that never execs runs what its parent ran when it forked. Parents come first, so theirs is known. */
void load_inherited_programs(struct experiment *experiment)
{
    vec_for(process, &experiment->processes) {
        if (process->has_execed)
            continue;
        process->program = experiment->processes.items[process->parent].program;
        while (experiment->programs.items[process->program].time > process->start)
            process->program = experiment->programs.items[process->program].previous;
    }
}

bool load_wants(uint32_t chunk_kind)
{
    return chunk_kind < CHUNK_KIND_COUNT && LOADERS[chunk_kind];
}

struct error *load_rows(struct experiment *experiment, uint32_t chunk_kind, struct bytes rows)
{
    size_t row_size = schema_of(chunk_kind)->row_size;
    for (size_t at = 0; at < rows.size; at += row_size)
        if (!LOADERS[chunk_kind](experiment, rows.data + at))
            return error_create("row %zu is out of range", at / row_size + 1);
    return NULL;
}

static uint32_t add_string(struct experiment *experiment, const char *text)
{
    if (!text)
        return 0;
    load_string(experiment, &(struct string_row){text_bytes(text)});
    return (uint32_t)experiment->strings.count - 1;
}

void experiment_name_frame(struct experiment *experiment, uint32_t frame, struct source_frames names)
{
    for (uint32_t depth = 0; depth < names.count; depth++) {
        const struct source_frame *name = &names.items[depth];
        struct name_row row = {frame, depth, (uint32_t)experiment->functions.count, add_string(experiment, name->file),
                               name->line};
        struct function_row function = {.name = add_string(experiment, name->function), .line = name->declared_line};
        function.file = add_string(experiment, name->declared_file);
        load_function(experiment, &function);
        load_name(experiment, &row);
    }
}
