#include "experiment/experiment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "experiment/load.h"
#include "experiment/output.h"
#include "experiment/table.h"
#include "os/file.h"

static struct error *read_rows(const struct experiment *experiment, const struct chunk *chunk,
                               struct event_batch *scratch)
{
    struct bytes payload;
    TRY(chunk_read(&scratch->codec, experiment->fd, chunk, &payload));
    return table_decode(schema_of(chunk->header.kind), payload, &scratch->rows);
}

static struct error *take_chunk(struct experiment *experiment, const struct chunk *chunk, struct event_batch *scratch)
{
    uint32_t kind = chunk->header.kind;
    if (load_wants(kind)) {
        TRY(read_rows(experiment, chunk, scratch));
        return load_rows(experiment, kind, buffer_bytes(&scratch->rows));
    }
    /* Archived files may be far larger than the rest, and nothing else depends on them. */
    if (kind == CHUNK_FILE_DATA)
        return NULL;
    /* Verified now, so that every query sees the same intact part. */
    TRY(chunk_verify(&scratch->codec, experiment->fd, chunk));
    if (kind == CHUNK_EVENTS)
        vec_push(&experiment->event_chunks, *chunk);
    if (kind == CHUNK_RESOURCES)
        vec_push(&experiment->resource_chunks, *chunk);
    if (kind == CHUNK_HEAP)
        vec_push(&experiment->heap_chunks, *chunk);
    if (kind == CHUNK_CALLS)
        vec_push(&experiment->call_chunks, *chunk);
    if (kind == CHUNK_END)
        experiment->status = EXPERIMENT_COMPLETE;
    return NULL;
}

/* Takes in chunks while they are good. Returns what is wrong with the one at `offset`, if it is damaged. */
static struct error *take_chunks(struct experiment *experiment, uint64_t *offset)
{
    SCOPED(event_batch_deinit) struct event_batch scratch = {0};
    struct chunk chunk;
    enum chunk_search found;
    while ((found = chunk_find(experiment->fd, *offset, experiment->file_size, &chunk)) == CHUNK_FOUND) {
        TRY(take_chunk(experiment, &chunk, &scratch));
        /* What is added after the end, such as a note, does not make the run longer. */
        if (experiment->status == EXPERIMENT_INCOMPLETE || chunk.header.kind == CHUNK_END)
            experiment->duration = MAX(experiment->duration, chunk.header.last_time);
        *offset = chunk_end(&chunk);
    }
    return found == CHUNK_DAMAGED ? error_create("no chunk header") : NULL;
}

static void judge(struct experiment *experiment, uint64_t good_size, const struct error *damage)
{
    const struct run_fact *failure = &experiment->facts[FACT_FAILURE];
    double seconds = (double)experiment->duration / SECOND;
    if (failure->known) {
        experiment->status = EXPERIMENT_FAILED;
        experiment_warn(experiment, "the recording failed after %.1f s: %s", seconds, (const char *)failure->text.data);
    }
    if (damage) {
        experiment->damage_offset = good_size;
        experiment->status = EXPERIMENT_INCOMPLETE;
        experiment_warn(experiment,
                        "the file is incomplete: it is damaged at byte %" PRIu64 " of %" PRIu64
                        " (%s), and only what comes before is read",
                        good_size, experiment->file_size, error_message(damage));
    } else if (experiment->status != EXPERIMENT_INCOMPLETE) {
        if (good_size < experiment->file_size)
            experiment_warn(experiment, "an unfinished addition after byte %" PRIu64 " is left out", good_size);
    } else if (experiment->is_being_recorded) {
        experiment_warn(experiment, "the file is incomplete: it is still being recorded, and holds %.1f s so far",
                        seconds);
    } else {
        experiment_warn(experiment,
                        "the file is incomplete: it breaks off after %.1f s (the recorder was killed, the disk was "
                        "full, or it is a truncated copy)",
                        seconds);
    }
    if (experiment->lost)
        experiment_warn(experiment, "%" PRIu64 " records were lost because the recorder fell behind", experiment->lost);
}

static struct error *load(struct experiment *experiment)
{
    /* Asked before the size is taken: a recorder that ends in between has written its last chunk by then. */
    experiment->is_being_recorded = output_is_being_recorded(experiment->fd);
    struct stat status;
    if (fstat(experiment->fd, &status) != 0)
        return error_from_errno(errno, "cannot read it");
    if (!S_ISREG(status.st_mode))
        return error_create(S_ISDIR(status.st_mode) ? "it is a folder, not a file" : "it is not a regular file");
    experiment->file_size = (uint64_t)status.st_size;
    TRY(file_header_check(experiment->fd, &experiment->version));

    load_blanks(experiment);
    uint64_t offset = FILE_HEADER_SIZE;
    SCOPED(error_release) struct error *damage = take_chunks(experiment, &offset);
    load_inherited_programs(experiment);
    judge(experiment, offset, damage);
    return NULL;
}

struct error *experiment_open(const char *path, struct experiment **experiment)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_from_errno(errno, "cannot open %s", path);
    SCOPED(experiment_release) struct experiment *self = xcalloc(1, sizeof *self);
    self->path = xstrdup(path);
    self->fd = fd;
    struct error *err = load(self);
    if (err)
        return error_wrap(err, "%s", path);
    *experiment = TAKE(self);
    return NULL;
}

void experiment_destroy(struct experiment *experiment)
{
    fd_close(&experiment->fd);
    free(experiment->path);
    vec_deinit(&experiment->strings);
    vec_deinit(&experiment->objects);
    vec_deinit(&experiment->frames);
    vec_deinit(&experiment->stacks);
    vec_deinit(&experiment->functions);
    vec_deinit(&experiment->programs);
    vec_deinit(&experiment->processes);
    vec_deinit(&experiment->threads);
    vec_deinit(&experiment->locks);
    vec_deinit(&experiment->deadlocks);
    vec_deinit(&experiment->names);
    vec_deinit(&experiment->metrics);
    vec_deinit(&experiment->event_chunks);
    vec_deinit(&experiment->resource_chunks);
    vec_deinit(&experiment->heap_chunks);
    vec_deinit(&experiment->call_chunks);
    vec_deinit(&experiment->probes);
    vec_deinit(&experiment->refusals);
    vec_deinit(&experiment->marks);
    vec_deinit(&experiment->pauses);
    vec_deinit(&experiment->notes);
    vec_for(label, &experiment->labels)
        vec_deinit(&label->threads);
    vec_deinit(&experiment->labels);
    vec_deinit(&experiment->files);
    vec_deinit(&experiment->warnings);
    arena_deinit(&experiment->arena);
    free(experiment);
}

const struct metric *experiment_find_metric(const struct experiment *experiment, const char *name)
{
    vec_for(metric, &experiment->metrics)
        if (strcmp(metric->name, name) == 0)
            return metric;
    return NULL;
}

const struct experiment_label *experiment_find_label(const struct experiment *experiment, const char *name)
{
    vec_for(label, &experiment->labels)
        if (strcmp(label->name, name) == 0)
            return label;
    return NULL;
}

void experiment_warn(struct experiment *experiment, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    vec_push(&experiment->warnings, arena_copy(&experiment->arena, text_bytes(text)));
}

void event_batch_deinit(struct event_batch *batch)
{
    chunk_codec_deinit(&batch->codec);
    buffer_deinit(&batch->rows);
}

static struct error *read_events(const struct experiment *experiment, const struct chunk *chunk,
                                 struct event_batch *batch)
{
    TRY(read_rows(experiment, chunk, batch));
    const struct event *events = (const struct event *)batch->rows.data;
    size_t count = batch->rows.size / sizeof *events;
    for (size_t i = 0; i < count; i++)
        if (events[i].thread >= experiment->threads.count || events[i].stack >= experiment->stacks.count ||
            events[i].other_stack >= experiment->stacks.count || events[i].duration > TIME_NEVER - events[i].time)
            return error_create("row %zu is out of range", i + 1);
    batch->events = events;
    batch->count = count;
    return NULL;
}

static struct error *blame_chunk(struct error *err, const struct experiment *experiment, const struct chunk *chunk)
{
    return err ? error_wrap(err, "%s: chunk at byte %" PRIu64, experiment->path, chunk->offset) : NULL;
}

struct error *experiment_read_events(const struct experiment *experiment, const struct chunk *chunk,
                                     struct event_batch *batch)
{
    batch->count = 0;
    return blame_chunk(read_events(experiment, chunk, batch), experiment, chunk);
}

struct error *experiment_read_resources(const struct experiment *experiment, const struct chunk *chunk,
                                        struct event_batch *scratch, const struct resource_row **rows, size_t *count)
{
    TRY(blame_chunk(read_rows(experiment, chunk, scratch), experiment, chunk));
    *rows = (const struct resource_row *)scratch->rows.data;
    *count = scratch->rows.size / sizeof **rows;
    for (size_t i = 0; i < *count; i++)
        if ((*rows)[i].process >= experiment->processes.count || (*rows)[i].duration > (*rows)[i].time)
            return blame_chunk(error_create("row %zu is out of range", i + 1), experiment, chunk);
    return NULL;
}

struct error *experiment_read_heap(const struct experiment *experiment, const struct chunk *chunk,
                                   struct event_batch *scratch, const struct heap_row **rows, size_t *count)
{
    TRY(blame_chunk(read_rows(experiment, chunk, scratch), experiment, chunk));
    *rows = (const struct heap_row *)scratch->rows.data;
    *count = scratch->rows.size / sizeof **rows;
    for (size_t i = 0; i < *count; i++)
        if ((*rows)[i].process >= experiment->processes.count || ((*rows)[i].time | (*rows)[i].duration) > INT64_MAX)
            return blame_chunk(error_create("row %zu is out of range", i + 1), experiment, chunk);
    return NULL;
}

struct error *experiment_read_calls(const struct experiment *experiment, const struct chunk *chunk,
                                    struct event_batch *scratch, const struct calls_row **rows, size_t *count)
{
    TRY(blame_chunk(read_rows(experiment, chunk, scratch), experiment, chunk));
    *rows = (const struct calls_row *)scratch->rows.data;
    *count = scratch->rows.size / sizeof **rows;
    for (size_t i = 0; i < *count; i++)
        if ((*rows)[i].thread >= experiment->threads.count || ((*rows)[i].time | (*rows)[i].duration) > INT64_MAX)
            return blame_chunk(error_create("row %zu is out of range", i + 1), experiment, chunk);
    return NULL;
}
