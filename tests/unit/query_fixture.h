/* Makes small experiment files for the tests of query, views and export. */
#pragma once

#include <stdio.h>
#include <unistd.h>

#include "experiment/writer.h"
#include "query/profile.h"
#include "unit.h"

/* A file with the metric "cpu", and one process (7, "app -x") whose one thread is 7, "app". */
struct fixture {
    char path[sizeof "/tmp/sonde-test-XXXXXX"];
    struct writer *writer;
    struct string_pool objects; /* by path; an object's ID is one more than its ID here */
    uint32_t process;
    uint32_t thread;
};

static inline void fixture_add_text(struct fixture *fixture, enum fact_key key, uint32_t subject, const char *text)
{
    writer_add_fact(fixture->writer, (struct fact_row){.key = key, .subject = subject, .text = text_bytes(text)});
}

static inline uint32_t fixture_add_process(struct fixture *fixture, uint32_t pid, uint32_t parent, const char *name)
{
    uint32_t process = writer_add_process(fixture->writer, (struct process_row){.pid = pid, .parent = parent});
    fixture_add_text(fixture, FACT_PROCESS_EXEC, process, name);
    return process;
}

static inline uint32_t fixture_add_thread(struct fixture *fixture, uint32_t tid, uint32_t process, const char *name)
{
    uint32_t thread = writer_add_thread(fixture->writer, (struct thread_row){.tid = tid, .process = process});
    fixture_add_text(fixture, FACT_THREAD_NAME, thread, name);
    return thread;
}

static inline void fixture_add_metric(struct fixture *fixture, const char *name, const char *unit, uint32_t kind,
                                      uint32_t value)
{
    writer_add_metric(fixture->writer, (struct metric_row){text_bytes(name), text_bytes(unit), {0}, kind, value});
}

static inline struct fixture fixture_begin(void)
{
    struct fixture fixture = {"/tmp/sonde-test-XXXXXX"};
    assert_int_equal(close(mkstemp(fixture.path)), 0);
    assert_ok(writer_open(fixture.path, OUTPUT_REPLACE, &fixture.writer));
    fixture_add_metric(&fixture, "cpu", "ns", EVENT_CPU_SAMPLE, 0);
    fixture_add_metric(&fixture, "cpu", "ns", EVENT_CPU_REMAINDER, 0);
    fixture.process = fixture_add_process(&fixture, 7, 0, "app");
    struct bytes arguments = {(const uint8_t *)"app\0-x", sizeof "app\0-x"};
    writer_add_fact(fixture.writer, (struct fact_row){FACT_PROCESS_ARGUMENTS, fixture.process, .text = arguments});
    fixture.thread = fixture_add_thread(&fixture, 7, fixture.process, "app");
    return fixture;
}

static inline void fixture_deinit(struct fixture *fixture)
{
    writer_release(&fixture->writer);
    string_pool_deinit(&fixture->objects);
    unlink(fixture->path);
}

/* A frame with no name. Objects must all be added this way. */
static inline uint32_t fixture_add_frame(struct fixture *fixture, struct object_row object, uint64_t offset)
{
    uint32_t known = string_pool_count(&fixture->objects);
    uint32_t id = string_pool_intern(&fixture->objects, object.path);
    if (id == known)
        writer_add_object(fixture->writer, object);
    return writer_add_frame(fixture->writer, (struct frame_row){id + 1, offset});
}

/* `name` is "[marker]", "function" of /bin/app, or "function@PATH". */
static inline uint32_t fixture_add_named_frame(struct fixture *fixture, const char *name)
{
    if (name[0] == '[')
        return fixture_add_frame(fixture, (struct object_row){OBJECT_MARKER, text_bytes(name)}, 0);
    const char *at = strstr(name, "@/");
    uint32_t frame =
        fixture_add_frame(fixture, (struct object_row){OBJECT_FILE, text_bytes(at ? at + 1 : "/bin/app")}, 0);
    SCOPED_FREE char *function = xmemdup(name, at ? (size_t)(at - name) : strlen(name));
    writer_name_frame(fixture->writer, frame, (struct source_frames){&(struct source_frame){function}, 1});
    return frame;
}

/* Such names, outermost first, between bars. */
static inline uint32_t fixture_add_stack(struct fixture *fixture, const char *names)
{
    SCOPED_FREE char *copy = xstrdup(names);
    uint32_t stack = 0;
    for (char *rest = copy; rest;) {
        uint32_t frame = fixture_add_named_frame(fixture, strsep(&rest, "|"));
        stack = writer_add_stack(fixture->writer, (struct stack_row){stack, frame});
    }
    return stack;
}

static inline void fixture_sample_stack(struct fixture *fixture, uint32_t stack, uint64_t value)
{
    writer_add_event(fixture->writer, EVENT_CPU_SAMPLE,
                     &(struct event){.thread = fixture->thread, .stack = stack, .values = {value}});
}

static inline void fixture_sample(struct fixture *fixture, const char *names, uint64_t value)
{
    fixture_sample_stack(fixture, fixture_add_stack(fixture, names), value);
}

/* Completes the file, unless that is done, and returns its path. */
static inline const char *fixture_finish(struct fixture *fixture)
{
    SCOPED(writer_release) struct writer *writer = TAKE(fixture->writer);
    if (writer)
        assert_ok(writer_finish(writer, SECOND));
    return fixture->path;
}

static inline struct profile *fixture_load(struct fixture *fixture, struct query query)
{
    struct profile *profile = NULL;
    assert_ok(profile_load((const char *[]){fixture_finish(fixture)}, 1, &query, &profile));
    return profile;
}

/* Collects what is printed to `stream`. */
struct capture {
    FILE *stream;
    char *text;
    size_t size;
};

static inline FILE *capture_begin(struct capture *capture)
{
    capture->stream = open_memstream(&capture->text, &capture->size);
    assert_non_null(capture->stream);
    return capture->stream;
}

/* The caller frees the text. */
static inline char *capture_end(struct capture *capture)
{
    assert_int_equal(fclose(capture->stream), 0);
    return capture->text;
}
