/* Writes an experiment file, from one thread.
 *
 * Rows gather in memory, and go out in an order in which each is written before its first use. Adding a row cannot
 * fail: a failed write is reported by the next flush, and after it the writer drops everything. */
#pragma once

#include "base/source_frame.h"
#include "experiment/output.h"
#include "experiment/rows.h"

struct writer;

/* Nothing is written before the first flush. With OUTPUT_EXTEND, only facts may be added. */
MUST_USE struct error *writer_open(const char *path, enum output_mode mode, struct writer **writer);
/* Drops what was not flushed. */
void writer_destroy(struct writer *writer);
DEFINE_RELEASE(writer)
/* Destroys it, and removes the file if writer_open made it. */
void writer_discard(struct writer *writer);

const struct output *writer_output(const struct writer *writer);

/* These return the new row's ID. */
uint32_t writer_add_object(struct writer *writer, struct object_row row);
uint32_t writer_add_frame(struct writer *writer, struct frame_row row);
uint32_t writer_add_stack(struct writer *writer, struct stack_row row);
uint32_t writer_add_process(struct writer *writer, struct process_row row);
uint32_t writer_add_thread(struct writer *writer, struct thread_row row);
uint32_t writer_add_lock(struct writer *writer, struct lock_row row);

/* Equal texts share an ID, and the empty one has 0. */
uint32_t writer_add_string(struct writer *writer, struct bytes text);
/* 0 if it has not been added. */
uint32_t writer_find_string(const struct writer *writer, struct bytes text);
const char *writer_string(const struct writer *writer, uint32_t id);

void writer_name_frame(struct writer *writer, uint32_t frame, struct source_frames names);
void writer_add_mapping(struct writer *writer, struct mapping_row row);
void writer_add_deadlock(struct writer *writer, struct deadlock_row row);
void writer_add_metric(struct writer *writer, struct metric_row row);
void writer_add_fact(struct writer *writer, struct fact_row row);
void writer_add_event(struct writer *writer, enum event_kind kind, const struct event *event);
void writer_add_resources(struct writer *writer, const struct resource_row *row);
/* A row that differs from an earlier one in nothing but its reason is dropped. */
void writer_add_probe(struct writer *writer, struct probe_row row);
void writer_add_heap(struct writer *writer, const struct heap_row *row);
void writer_add_calls(struct writer *writer, const struct calls_row *row);

/* Writes what has gathered. It never waits for another command's lock: the rows then go out with the next flush. */
MUST_USE struct error *writer_flush(struct writer *writer);
/* Writes all that is left, and for a new file the chunk that marks it as complete at `time`. */
MUST_USE struct error *writer_finish(struct writer *writer, uint64_t time);
