#include "record/io_store.h"

/* Every pipe and connection has a name of its own, so a long run must draw a line. */
enum { MAX_FILES = 1000000 };

_Static_assert((int)IO_ERROR_UNKNOWN == EVENT_ERROR_UNKNOWN && (int)IO_ERROR_LEFT == EVENT_ERROR_LEFT,
               "the agent's errors are stored as they are");

static void declare_metric(struct writer *writer, const char *name, const char *unit, const char *description,
                           enum event_kind kind, uint32_t value)
{
    writer_add_metric(writer,
                      (struct metric_row){text_bytes(name), text_bytes(unit), text_bytes(description), kind, value});
}

void io_store_init(struct io_store *self, struct recording *recording)
{
    *self = (struct io_store){recording};
    struct writer *writer = recording->writer;
    for (enum event_kind kind = EVENT_IO_READ; kind <= EVENT_IO_OTHER; kind++) {
        declare_metric(writer, "io-time", "ns", "time in I/O calls", kind, IO_VALUE_TIME);
        declare_metric(writer, "io-ops", "count", "I/O calls", kind, IO_VALUE_CALLS);
    }
    declare_metric(writer, "read-bytes", "bytes", "bytes read or received", EVENT_IO_READ, IO_VALUE_BYTES);
    declare_metric(writer, "write-bytes", "bytes", "bytes written or sent", EVENT_IO_WRITE, IO_VALUE_BYTES);
}

void io_store_deinit(struct io_store *self)
{
    id_map_deinit(&self->files);
}

void io_store_set_paused(struct io_store *self, bool paused, uint64_t now)
{
    if (paused != self->is_paused)
        self->last_switch = now;
    self->is_paused = paused;
}

uint32_t io_store_file(struct io_store *self, struct bytes name)
{
    struct writer *writer = self->recording->writer;
    if (self->files.count < MAX_FILES) {
        uint32_t string = writer_add_string(writer, name);
        id_map_set(&self->files, string, 0);
        return string;
    }
    notices_warn(&self->recording->ingest.notices,
                 "after a million files, pipes and peers, I/O is under [other files]");
    uint32_t known = writer_find_string(writer, name);
    return known ? known : writer_add_string(writer, text_bytes("[other files]"));
}

static bool is_paused_at(const struct io_store *self, uint64_t time)
{
    return self->is_paused == (time >= self->last_switch);
}

static uint32_t stack_of(struct io_store *self, const struct io_open_call *call)
{
    struct ingest *ingest = &self->recording->ingest;
    uint32_t *frame = &self->frames[call->begin.call];
    if (unlikely(!*frame)) {
        SCOPED_FREE char *marker = xformat("[%s]", IO_CALLS[call->begin.call].name);
        *frame = ingest_marker(ingest, marker);
    }
    return ingest_stack(ingest, call->stack, *frame);
}

void io_store_call(struct io_store *self, const struct io_open_call *call, const io_share_list *shares,
                   const struct io_end *end, uint64_t duration)
{
    static const enum event_kind KINDS[] = {[IO_READS] = EVENT_IO_READ,
                                            [IO_WRITES] = EVENT_IO_WRITE,
                                            [IO_SYNCS] = EVENT_IO_SYNC,
                                            [IO_MANAGES] = EVENT_IO_OTHER};
    uint64_t from = is_paused_at(self, call->time) ? self->last_switch : call->time;
    uint64_t to = is_paused_at(self, call->time + duration) ? self->last_switch : call->time + duration;
    if (is_paused_at(self, call->time) && is_paused_at(self, call->time + duration))
        return;
    const struct io_call *spec = &IO_CALLS[call->begin.call];
    struct writer *writer = self->recording->writer;
    uint64_t request = MAX(end->request, call->begin.request);
    struct event event = {from, to - from, call->thread, stack_of(self, call), .error = end->error};

    uint64_t bytes = end->bytes;
    for (size_t i = call->shares_before; i < shares->count; i++) {
        event.key = shares->items[i].file;
        event.values[IO_VALUE_REQUEST] = event.values[IO_VALUE_BYTES] = MIN(shares->items[i].bytes, bytes);
        bytes -= event.values[IO_VALUE_BYTES];
        request -= MIN(request, event.values[IO_VALUE_BYTES]);
        writer_add_event(writer, KINDS[spec->class], &event);
    }
    event.values[IO_VALUE_BYTES] = bytes;
    event.values[IO_VALUE_REQUEST] = request;
    event.key = call->files[IO_SOURCE].name;
    if (io_is_transfer(spec))
        writer_add_event(writer, EVENT_IO_READ, &event);
    event.key = call->files[IO_SUBJECT].name;
    event.values[IO_VALUE_TIME] = event.duration;
    event.values[IO_VALUE_CALLS] = 1;
    writer_add_event(writer, KINDS[spec->class], &event);
}
