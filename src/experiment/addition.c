#include "experiment/addition.h"

#include <sys/stat.h>

#include "experiment/table.h"
#include "os/time.h"

struct error *addition_open(struct addition *addition, const struct experiment *experiment)
{
    *addition = (struct addition){.output.fd = -1};
    if (experiment->damage_offset)
        return error_advise(error_create("cannot add to %s: it is damaged at byte %llu", experiment->path,
                                         (unsigned long long)experiment->damage_offset),
                            "Its intact part can be added to: head -c %llu FILE >intact.sonde",
                            (unsigned long long)experiment->damage_offset);
    TRY(output_open(&addition->output, experiment->path, OUTPUT_EXTEND));
    struct stat status;
    if (!experiment->is_being_recorded && fstat(addition->output.fd, &status) == 0)
        addition->modified = status.st_mtim;
    return NULL;
}

void addition_close(struct addition *addition)
{
    if (addition->modified.tv_sec)
        futimens(addition->output.fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, addition->modified});
    output_close(&addition->output);
    chunk_codec_deinit(&addition->codec);
}

struct error *addition_add_chunk(struct addition *addition, enum chunk_kind kind, struct bytes payload,
                                 uint64_t *offset)
{
    if (payload.size > CHUNK_MAX_SIZE)
        return error_create("cannot add to %s: the addition is too large", addition->output.path);
    SCOPED(buffer_deinit) struct buffer chunk = {0};
    chunk_append(&addition->codec, (struct chunk_header){.kind = kind}, payload, &chunk);
    TRY(output_append(&addition->output, buffer_bytes(&chunk), true));
    *offset = addition->output.end - chunk.size;
    return NULL;
}

struct error *addition_add_row(struct addition *addition, enum chunk_kind kind, const void *row)
{
    SCOPED(table_builder_deinit) struct table_builder builder = {schema_of(kind)};
    SCOPED(buffer_deinit) struct buffer payload = {0};
    table_builder_add(&builder, row);
    table_builder_finish(&builder, &payload);
    uint64_t offset;
    return addition_add_chunk(addition, kind, buffer_bytes(&payload), &offset);
}

static struct error *add_one_row(const struct experiment *experiment, enum chunk_kind kind, const void *row)
{
    SCOPED(addition_close) struct addition addition;
    TRY(addition_open(&addition, experiment));
    return addition_add_row(&addition, kind, row);
}

struct error *experiment_add_note(const struct experiment *experiment, const char *text)
{
    struct fact_row row = {FACT_NOTE, .number = clock_read(CLOCK_REALTIME), .text = text_bytes(text)};
    return add_one_row(experiment, CHUNK_FACTS, &row);
}

struct error *experiment_add_label(const struct experiment *experiment, const struct experiment_label *label)
{
    SCOPED(buffer_deinit) struct buffer threads = {0};
    vec_for(thread, &label->threads)
        buffer_append_varint(&threads, *thread);
    struct label_row row = {text_bytes(label->name), false, label->time.from,
                            label->time.to == TIME_NEVER ? 0 : label->time.to, buffer_bytes(&threads)};
    return add_one_row(experiment, CHUNK_LABELS, &row);
}

struct error *experiment_remove_label(const struct experiment *experiment, const char *name)
{
    return add_one_row(experiment, CHUNK_LABELS, &(struct label_row){text_bytes(name), .is_removed = true});
}
