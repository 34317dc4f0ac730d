#include "record/io.h"

#include <sys/socket.h>
#include <sys/uio.h>

#include "record/io_hooks.h"
#include "record/io_names.h"
#include "record/io_store.h"

struct io_thread {
    VEC(struct io_open_call) calls; /* outermost first */
    io_share_list shares;
};

struct io_process {
    VEC(struct io_file) by_descriptor;
};

struct io_collector {
    struct collector collector;
    struct io_store store;
    struct buffer text;
    uint64_t calls;
};

static void end_top_call(struct io_collector *self, struct hooked_thread *thread, const struct io_end *end,
                         uint64_t duration)
{
    struct io_thread *own = thread->parts[COLLECTOR_IO];
    io_store_call(&self->store, vec_last(&own->calls), &own->shares, end, duration);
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
    struct io_open_call call = {event->thread->row, .time = event->time, .stack = event->stack};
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

static void on_name(struct io_collector *self, const struct hook_event *event, struct io_open_call *call,
                    struct bytes payload)
{
    struct io_name name;
    if (!take(&payload, &name, sizeof name))
        return;
    self->text.size = 0;
    io_name_format(&self->text, &name, payload);
    bool keeps_path = call && call->path && name.form == IO_NAME_UNKNOWN;
    struct io_file file = {keeps_path ? call->path : io_store_file(&self->store, buffer_bytes(&self->text)),
                           name.socket_type};
    if (call && name.role < IO_ROLES)
        call->files[name.role] = file;
    struct io_process *process = event->thread->process->parts[COLLECTOR_IO];
    if (name.is_lasting && (uint32_t)name.descriptor < IO_MAX_DESCRIPTORS) {
        vec_resize(&process->by_descriptor, MAX(process->by_descriptor.count, (size_t)name.descriptor + 1));
        process->by_descriptor.items[name.descriptor] = file;
    }
}

/* Until now, the call's file has been the directory. */
static void on_path(struct io_collector *self, struct io_open_call *call, struct bytes path)
{
    self->text.size = 0;
    buffer_append_text(&self->text, writer_string(self->store.recording->writer, call->files[IO_SUBJECT].name));
    io_name_join(&self->text, path);
    call->files[IO_SUBJECT].name = call->path = io_store_file(&self->store, buffer_bytes(&self->text));
}

/* A stream has one peer, whatever address a call gives. */
static void on_message(struct io_collector *self, struct io_thread *own, struct io_open_call *call,
                       struct bytes payload)
{
    struct io_file *subject = &call->files[IO_SUBJECT];
    struct io_message message;
    self->text.size = 0;
    if (!take(&payload, &message, sizeof message) || subject->socket_type == SOCK_STREAM ||
        own->shares.count - call->shares_before > UIO_MAXIOV ||
        !io_name_format_address(&self->text, subject->socket_type, payload))
        return;
    uint32_t peer = io_store_file(&self->store, buffer_bytes(&self->text));
    if (!call->has_peer)
        subject->name = peer;
    else if (peer != subject->name)
        vec_push(&own->shares, (struct io_share){peer, message.bytes});
    call->has_peer = true;
}

static void on_event(struct collector *collector, const struct hook_event *event)
{
    struct io_collector *self = (struct io_collector *)collector;
    struct io_thread *own = event->thread->parts[COLLECTOR_IO];
    if (unlikely(!own))
        own = event->thread->parts[COLLECTOR_IO] = xcalloc(1, sizeof *own);
    struct io_open_call *call = own->calls.count ? vec_last(&own->calls) : NULL;
    if (event->kind == IO_BEGIN)
        on_begin(self, event, event->payload);
    else if (event->kind == IO_END)
        on_end(self, event, event->payload);
    else if (event->kind == IO_NAME)
        on_name(self, event, call, event->payload);
    else if (call && event->kind == IO_DIRECTORY)
        call->files[IO_SUBJECT].name = io_store_file(&self->store, event->payload);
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
    io_store_set_paused(&((struct io_collector *)collector)->store, paused, now);
}

static void finish(struct collector *collector, uint64_t now)
{
    (void)now;
    struct io_collector *self = (struct io_collector *)collector;
    if (!self->calls)
        notices_warn(&self->store.recording->ingest.notices,
                     "no I/O call was seen: --io sees only calls that begin while it records and that go through the "
                     "C library, and so not mapped files or io_uring");
}

static void destroy(struct collector *collector)
{
    struct io_collector *self = (struct io_collector *)collector;
    io_store_deinit(&self->store);
    buffer_deinit(&self->text);
    free(self);
}

struct collector *io_collector_create(const struct collector_context *context)
{
    struct io_collector *self = xcalloc(1, sizeof *self);
    self->collector = (struct collector){COLLECTOR_IO,     "io-time",         IO_HOOKS,    begin_process,
                                         on_event,         end_thread,        end_process, .set_paused = set_paused,
                                         .finish = finish, .destroy = destroy};
    io_store_init(&self->store, context->recording);
    return &self->collector;
}
