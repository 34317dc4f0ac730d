#include "ingest/namer.h"

#include "object/symbolizer.h"
#include "os/thread.h"
#include "os/time.h"
#include "util/buffer.h"

/* Beyond this, symbolizers that have been idle for a while are dropped, to be loaded again if need be. */
#define MEMORY_BUDGET (56 * MIB)
#define MIN_IDLE_TIME (2 * SECOND)

struct request {
    struct object *object;
    struct object_offset offset;
    uint32_t frame; /* 0 to retire the object */
};

typedef VEC(struct request) request_list;

struct answer {
    uint32_t frame;
    uint32_t count; /* it owns this many of the levels, in order */
};

struct answers {
    VEC(struct answer) frames;
    VEC(struct source_frame) levels;
    VEC(const char *) warnings;
    struct arena texts;
};

struct open_symbolizer {
    struct object *object;
    struct symbolizer *symbolizer;
    uint64_t last_used;
};

struct namer {
    /* The caller's. */
    request_list unsent;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    request_list sent;
    struct answers answers;
    bool is_working;
    _Atomic bool must_stop;

    /* The thread's. */
    VEC(struct open_symbolizer) symbolizers;
};

struct namer *namer_create(void)
{
    struct namer *namer = xcalloc(1, sizeof *namer);
    pthread_mutex_init(&namer->lock, NULL);
    pthread_cond_init(&namer->changed, NULL);
    return namer;
}

static void answers_deinit(struct answers *answers)
{
    vec_deinit(&answers->frames);
    vec_deinit(&answers->levels);
    vec_deinit(&answers->warnings);
    arena_deinit(&answers->texts);
}

static struct open_symbolizer *find_symbolizer(struct namer *namer, const struct object *object)
{
    vec_for(open, &namer->symbolizers)
        if (open->object == object)
            return open;
    return NULL;
}

static void close_symbolizer(struct namer *namer, struct open_symbolizer *open)
{
    symbolizer_destroy(open->symbolizer);
    vec_swap_remove(&namer->symbolizers, open - namer->symbolizers.items);
}

static void keep_to_budget(struct namer *namer)
{
    for (;;) {
        size_t total = 0;
        struct open_symbolizer *oldest = NULL;
        vec_for(open, &namer->symbolizers) {
            total += symbolizer_memory(open->symbolizer);
            if (!oldest || open->last_used < oldest->last_used)
                oldest = open;
        }
        if (!oldest || total <= MEMORY_BUDGET || time_now() - oldest->last_used < MIN_IDLE_TIME)
            return;
        close_symbolizer(namer, oldest);
    }
}

static struct symbolizer *symbolizer_for(struct namer *namer, struct object *object)
{
    struct open_symbolizer *open = find_symbolizer(namer, object);
    if (!open) {
        keep_to_budget(namer);
        vec_push(&namer->symbolizers,
                 (struct open_symbolizer){object, object ? symbolizer_create(object) : symbolizer_create_for_kernel()});
        open = vec_last(&namer->symbolizers);
    }
    open->last_used = time_now();
    return open->symbolizer;
}

static const char *keep_text(struct answers *answers, const char *text)
{
    return text ? arena_copy(&answers->texts, text_bytes(text)) : NULL;
}

static void name_frame(struct namer *namer, const struct request *request)
{
    struct symbolizer *symbolizer = symbolizer_for(namer, request->object);
    struct source_frames names = symbolizer_lookup(symbolizer, request->offset);

    pthread_mutex_lock(&namer->lock);
    struct answers *answers = &namer->answers;
    vec_push(&answers->frames, (struct answer){request->frame, (uint32_t)names.count});
    for (size_t i = 0; i < names.count; i++) {
        struct source_frame level = names.items[i];
        level.function = keep_text(answers, level.function);
        level.declared_file = keep_text(answers, level.declared_file);
        level.file = keep_text(answers, level.file);
        vec_push(&answers->levels, level);
    }
    for (struct error *warning; (warning = symbolizer_take_warning(symbolizer)); error_destroy(warning)) {
        SCOPED_FREE char *text = error_to_warning(warning);
        vec_push(&answers->warnings, keep_text(answers, text));
    }
    pthread_mutex_unlock(&namer->lock);
}

static void serve(struct namer *namer, request_list *requests)
{
    vec_for(request, requests) {
        if (request->frame == 0) {
            struct open_symbolizer *open = find_symbolizer(namer, request->object);
            if (open)
                close_symbolizer(namer, open);
            object_destroy(request->object);
        } else if (!namer->must_stop) {
            name_frame(namer, request);
        }
    }
    vec_deinit(requests);
}

static void *work(void *argument)
{
    struct namer *namer = argument;
    pthread_mutex_lock(&namer->lock);
    while (!namer->must_stop) {
        if (namer->sent.count == 0) {
            pthread_cond_wait(&namer->changed, &namer->lock);
            continue;
        }
        request_list requests = namer->sent;
        namer->sent = (request_list){0};
        namer->is_working = true;
        pthread_mutex_unlock(&namer->lock);
        serve(namer, &requests);
        pthread_mutex_lock(&namer->lock);
        namer->is_working = false;
        pthread_cond_broadcast(&namer->changed);
    }
    pthread_mutex_unlock(&namer->lock);
    return NULL;
}

void namer_destroy(struct namer *namer)
{
    pthread_mutex_lock(&namer->lock);
    namer->must_stop = true;
    pthread_cond_broadcast(&namer->changed);
    pthread_mutex_unlock(&namer->lock);
    if (namer->has_thread)
        pthread_join(namer->thread, NULL);

    serve(namer, &namer->sent);
    serve(namer, &namer->unsent);
    vec_for(open, &namer->symbolizers)
        symbolizer_destroy(open->symbolizer);
    vec_deinit(&namer->symbolizers);
    answers_deinit(&namer->answers);
    free(namer);
}

void namer_request(struct namer *namer, uint32_t frame, struct object *object, struct object_offset offset)
{
    vec_push(&namer->unsent, (struct request){object, offset, frame});
}

void namer_retire(struct namer *namer, struct object *object)
{
    vec_push(&namer->unsent, (struct request){.object = object});
}

void namer_wake(struct namer *namer)
{
    if (namer->unsent.count == 0)
        return;
    if (!namer->has_thread)
        namer->has_thread = thread_start(&namer->thread, work, namer);
    if (!namer->has_thread) {
        serve(namer, &namer->unsent);
        return;
    }
    pthread_mutex_lock(&namer->lock);
    vec_for(request, &namer->unsent)
        vec_push(&namer->sent, *request);
    pthread_cond_broadcast(&namer->changed);
    pthread_mutex_unlock(&namer->lock);
    namer->unsent.count = 0;
}

bool namer_wait(struct namer *namer, uint64_t patience)
{
    namer_wake(namer);
    struct timespec deadline = time_to_timespec(time_now() + patience);
    pthread_mutex_lock(&namer->lock);
    int timed_out = 0;
    while (!timed_out && (namer->sent.count || namer->is_working))
        timed_out = pthread_cond_clockwait(&namer->changed, &namer->lock, CLOCK_MONOTONIC, &deadline);
    pthread_mutex_unlock(&namer->lock);
    return !timed_out;
}

void namer_collect(struct namer *namer, struct notices *notices)
{
    pthread_mutex_lock(&namer->lock);
    SCOPED(answers_deinit) struct answers answers = namer->answers;
    namer->answers = (struct answers){0};
    pthread_mutex_unlock(&namer->lock);

    const struct source_frame *levels = answers.levels.items;
    vec_for(answer, &answers.frames) {
        writer_name_frame(notices->writer, answer->frame, (struct source_frames){levels, answer->count});
        levels += answer->count;
    }
    vec_for(warning, &answers.warnings)
        notices_warn(notices, "%s", *warning);
}
