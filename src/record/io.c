#include "record/io.h"

#include <sys/socket.h>
#include <sys/uio.h>

#include "record/io_hooks.h"
#include "record/io_names.h"

/* Every pipe and connection has a name of its own, so a long run must draw a line. */
enum { MAX_FILES = 1000000 };

struct file {
    uint32_t name; /* a string of the experiment; 0 if there is no file */
    uint32_t socket_type;
};

/* Bytes that went to or came from another peer than the call's. */
struct share {
    uint32_t file;
    uint64_t bytes;
};

struct open_call {
    struct io_begin begin;
    uint64_t time;
    uint32_t stack;
    struct file files[IO_ROLES];
    uint32_t path;        /* that is being opened */
    bool has_peer;        /* of its first message */
    size_t shares_before; /* those of the calls around it */
};

struct io_thread {
    VEC(struct open_call) calls; /* outermost first */
    VEC(struct share) shares;
};

struct io_process {
    VEC(struct file) by_descriptor;
};

struct io_collector {
    struct collector collector;
    struct recording *recording;
    struct id_map files; /* the names that are in use */
    struct buffer text;
    uint32_t frames[IO_CALL_COUNT];
    uint64_t calls;
    bool is_paused;
    uint64_t last_switch; /* between paused and not */
};

static uint32_t intern_file(struct io_collector *self, struct bytes name)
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

static bool is_paused_at(const struct io_collector *self, uint64_t time)
{
    return self->is_paused == (time >= self->last_switch);
}

static uint32_t stack_of(struct io_collector *self, const struct open_call *call)
{
    struct ingest *ingest = &self->recording->ingest;
    uint32_t *frame = &self->frames[call->begin.call];
    if (unlikely(!*frame)) {
        SCOPED_FREE char *marker = xformat("[%s]", IO_CALLS[call->begin.call].name);
        *frame = ingest_marker(ingest, marker);
    }
    return ingest_stack(ingest, call->stack, *frame);
}

static void write_call(struct io_collector *self, const struct hooked_thread *thread, const struct open_call *call,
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
    const struct io_thread *own = thread->parts[COLLECTOR_IO];
    struct writer *writer = self->recording->writer;
    uint64_t request = MAX(end->request, call->begin.request);
    struct event event = {from, to - from, thread->row, stack_of(self, call), .error = end->error};

    uint64_t bytes = end->bytes;
    for (size_t i = call->shares_before; i < own->shares.count; i++) {
        event.key = own->shares.items[i].file;
        event.values[IO_VALUE_REQUEST] = event.values[IO_VALUE_BYTES] = MIN(own->shares.items[i].bytes, bytes);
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

static void end_top_call(struct io_collector *self, struct hooked_thread *thread, const struct io_end *end,
                         uint64_t duration)
{
    struct io_thread *own = thread->parts[COLLECTOR_IO];
    write_call(self, thread, vec_last(&own->calls), end, duration);
    own->shares.count = vec_last(&own->calls)->shares_before;
    own->calls.count--;
}

/* Ends the calls from a level on, which have not returned. */
static void give_up_calls(struct io_collector *self, struct hooked_thread *thread, uint32_t level, uint32_t error,
                          uint64_t time)
{
    struct io_thread *own = thread->parts[COLLECTOR_IO];
    while (own->calls.count && vec_last(&own->calls)->begin.level >= level)
        end_top_call(self, thread, &(struct io_end){.error = error}, time_between(vec_last(&own->calls)->time, time));
}

/* Takes a record's fixed part off its payload. */
static bool take(struct bytes *payload, void *head, size_t size)
{
    if (payload->size < size)
        return false;
    memcpy(head, payload->data, size);
    *payload = (struct bytes){payload->data + size, payload->size - size};
    return true;
}

static void on_begin(struct io_collector *self, const struct hook_event *event, struct bytes payload)
{
    struct open_call call = {.time = event->time, .stack = event->stack};
    if (!take(&payload, &call.begin, sizeof call.begin) || call.begin.call >= IO_CALL_COUNT ||
        !IO_CALLS[call.begin.call].class || call.begin.level >= MAX_PENDING_CALLS)
        return;
    give_up_calls(self, event->thread, call.begin.level, EVENT_ERROR_LEFT, event->time);
    const struct io_process *process = event->thread->process->parts[COLLECTOR_IO];
    for (size_t role = 0; role < IO_ROLES; role++)
        if ((uint32_t)call.begin.descriptors[role] < process->by_descriptor.count)
            call.files[role] = process->by_descriptor.items[call.begin.descriptors[role]];
    struct io_thread *own = event->thread->parts[COLLECTOR_IO];
    call.shares_before = own->shares.count;
    vec_push(&own->calls, call);
    self->calls++;
}

static void on_end(struct io_collector *self, const struct hook_event *event, struct bytes payload)
{
    struct io_thread *own = event->thread->parts[COLLECTOR_IO];
    struct io_end end;
    if (!take(&payload, &end, sizeof end) || end.level >= MAX_PENDING_CALLS)
        return;
    give_up_calls(self, event->thread, end.level + 1, EVENT_ERROR_LEFT, event->time);
    if (!own->calls.count || vec_last(&own->calls)->begin.level != end.level)
        return;
    uint64_t duration = hooked_duration(event->thread->process, end.duration);
    /* A call may be left before its clock has been started. */
    if (end.error == IO_ERROR_LEFT)
        duration = time_between(vec_last(&own->calls)->time, event->time);
    end_top_call(self, event->thread, &end, MIN(duration, event->time));
}

static void on_name(struct io_collector *self, const struct hook_event *event, struct open_call *call,
                    struct bytes payload)
{
    struct io_name name;
    if (!take(&payload, &name, sizeof name))
        return;
    self->text.size = 0;
    io_name_format(&self->text, &name, payload);
    bool keeps_path = call && call->path && name.form == IO_NAME_UNKNOWN;
    struct file file = {keeps_path ? call->path : intern_file(self, buffer_bytes(&self->text)), name.socket_type};
    if (call && name.role < IO_ROLES)
        call->files[name.role] = file;
    struct io_process *process = event->thread->process->parts[COLLECTOR_IO];
    if (name.is_lasting && (uint32_t)name.descriptor < IO_MAX_DESCRIPTORS) {
        vec_resize(&process->by_descriptor, MAX(process->by_descriptor.count, (size_t)name.descriptor + 1));
        process->by_descriptor.items[name.descriptor] = file;
    }
}

/* Until now, the call's file has been the directory. */
static void on_path(struct io_collector *self, struct open_call *call, struct bytes path)
{
    self->text.size = 0;
    buffer_append_text(&self->text, writer_string(self->recording->writer, call->files[IO_SUBJECT].name));
    io_name_join(&self->text, path);
    call->files[IO_SUBJECT].name = call->path = intern_file(self, buffer_bytes(&self->text));
}

/* A stream has one peer, whatever address a call gives. */
static void on_message(struct io_collector *self, struct io_thread *own, struct open_call *call, struct bytes payload)
{
    struct file *subject = &call->files[IO_SUBJECT];
    struct io_message message;
    self->text.size = 0;
    if (!take(&payload, &message, sizeof message) || subject->socket_type == SOCK_STREAM ||
        own->shares.count - call->shares_before > UIO_MAXIOV ||
        !io_name_format_address(&self->text, subject->socket_type, payload))
        return;
    uint32_t peer = intern_file(self, buffer_bytes(&self->text));
    if (!call->has_peer)
        subject->name = peer;
    else if (peer != subject->name)
        vec_push(&own->shares, (struct share){peer, message.bytes});
    call->has_peer = true;
}

static void on_event(struct collector *collector, const struct hook_event *event)
{
    struct io_collector *self = (struct io_collector *)collector;
    struct io_thread *own = event->thread->parts[COLLECTOR_IO];
    if (unlikely(!own))
        own = event->thread->parts[COLLECTOR_IO] = xcalloc(1, sizeof *own);
    struct open_call *call = own->calls.count ? vec_last(&own->calls) : NULL;
    if (event->kind == IO_BEGIN)
        on_begin(self, event, event->payload);
    else if (event->kind == IO_END)
        on_end(self, event, event->payload);
    else if (event->kind == IO_NAME)
        on_name(self, event, call, event->payload);
    else if (call && event->kind == IO_DIRECTORY)
        call->files[IO_SUBJECT].name = intern_file(self, event->payload);
    else if (call && event->kind == IO_PATH)
        on_path(self, call, event->payload);
    else if (call && event->kind == IO_MESSAGE)
        on_message(self, own, call, event->payload);
}

static void begin_process(struct collector *collector, struct hooked_process *process, uint64_t time)
{
    (void)collector;
    (void)time;
    process->parts[COLLECTOR_IO] = xcalloc(1, sizeof(struct io_process));
}

static void end_thread(struct collector *collector, struct hooked_thread *thread, uint64_t time)
{
    struct io_thread *own = thread->parts[COLLECTOR_IO];
    if (!own)
        return;
    give_up_calls((struct io_collector *)collector, thread, 0, EVENT_ERROR_UNFINISHED, time);
    vec_deinit(&own->calls);
    vec_deinit(&own->shares);
    free(TAKE(thread->parts[COLLECTOR_IO]));
}

static void end_process(struct collector *collector, struct hooked_process *process, enum process_end how,
                        uint64_t time)
{
    (void)collector;
    (void)how;
    (void)time;
    struct io_process *own = TAKE(process->parts[COLLECTOR_IO]);
    vec_deinit(&own->by_descriptor);
    free(own);
}

static void set_paused(struct collector *collector, bool paused, uint64_t now)
{
    struct io_collector *self = (struct io_collector *)collector;
    if (paused != self->is_paused)
        self->last_switch = now;
    self->is_paused = paused;
}

static void finish(struct collector *collector, uint64_t now)
{
    (void)now;
    struct io_collector *self = (struct io_collector *)collector;
    if (!self->calls)
        notices_warn(&self->recording->ingest.notices,
                     "no I/O call was seen: --io sees only calls that go through the C library, and so not mapped "
                     "files, io_uring, Go, or a static program without symbols");
}

static void destroy(struct collector *collector)
{
    struct io_collector *self = (struct io_collector *)collector;
    id_map_deinit(&self->files);
    buffer_deinit(&self->text);
    free(self);
}

static void declare_metric(struct writer *writer, const char *name, const char *unit, const char *description,
                           enum event_kind kind, uint32_t value)
{
    writer_add_metric(writer,
                      (struct metric_row){text_bytes(name), text_bytes(unit), text_bytes(description), kind, value});
}

struct collector *io_collector_create(const struct collector_context *context)
{
    _Static_assert((int)IO_ERROR_UNKNOWN == EVENT_ERROR_UNKNOWN && (int)IO_ERROR_LEFT == EVENT_ERROR_LEFT,
                   "the agent's errors are stored as they are");
    struct writer *writer = context->recording->writer;
    for (enum event_kind kind = EVENT_IO_READ; kind <= EVENT_IO_OTHER; kind++) {
        declare_metric(writer, "io-time", "ns", "time in I/O calls", kind, IO_VALUE_TIME);
        declare_metric(writer, "io-ops", "count", "I/O calls", kind, IO_VALUE_CALLS);
    }
    declare_metric(writer, "read-bytes", "bytes", "bytes read or received", EVENT_IO_READ, IO_VALUE_BYTES);
    declare_metric(writer, "write-bytes", "bytes", "bytes written or sent", EVENT_IO_WRITE, IO_VALUE_BYTES);

    struct io_collector *self = xcalloc(1, sizeof *self);
    self->collector = (struct collector){COLLECTOR_IO,     "io-time",         IO_HOOKS,    begin_process,
                                         on_event,         end_thread,        end_process, .set_paused = set_paused,
                                         .finish = finish, .destroy = destroy};
    self->recording = context->recording;
    return &self->collector;
}
