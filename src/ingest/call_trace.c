#include "ingest/call_trace.h"

#include "base/clock.h"
#include "ingest/call_capture.h"
#include "ingest/call_sums.h"
#include "ingest/open_calls.h"

/* Slots this close are taken to be on the same machine stack. */
#define NEAR (16 * KIB)
/* A row is written when its steps or its values reach this size. */
#define ROW_SIZE (128 * KIB)
/* A stamp that lies further after the clock's reading is garbage. */
#define MAX_LEAD (60 * SECOND)

enum { RECORDS_PER_BATCH = 1024, MAX_NODES = 1 << 18, SCALE_BITS = 32 };

#define HOT static inline __attribute__((always_inline))

struct call_trace {
    struct open_calls open;
    struct call_sums sums;
    struct call_capture capture;
    uint64_t time; /* of the latest step */

    /* The row that is being filled. */
    uint64_t row_time;
    struct buffer steps;
    struct buffer delays;
    struct buffer values;
};

struct call_trace *call_trace_create(struct ingest *ingest, uint32_t thread_row)
{
    struct call_trace *trace = xcalloc(1, sizeof *trace);
    open_calls_init(&trace->open);
    call_sums_init(&trace->sums, ingest, thread_row);
    return trace;
}

void call_trace_destroy(struct call_trace *trace)
{
    open_calls_deinit(&trace->open);
    call_sums_deinit(&trace->sums);
    buffer_deinit(&trace->steps);
    buffer_deinit(&trace->delays);
    buffer_deinit(&trace->values);
    free(trace);
}

HOT struct open_call *innermost(struct call_trace *trace)
{
    return vec_last(&trace->open.stack);
}

HOT size_t depth_of(const struct call_trace *trace)
{
    return trace->open.stack.count - 1;
}

HOT void add_step(struct call_trace *trace, uint64_t step, uint64_t time)
{
    uint32_t node = innermost(trace)->node;
    if (unlikely(time >= trace->sums.window_end))
        call_sums_turn(&trace->sums, node, time);
    call_sums_charge(&trace->sums, node, time);
    buffer_append_varint(&trace->steps, step);
    buffer_append_varint(&trace->delays, time - trace->time);
    trace->time = time;
}

HOT void end_call(struct call_trace *trace, enum call_step how, uint64_t time)
{
    add_step(trace, how, time);
    trace->open.stack.count--;
}

static void end_calls_above(struct call_trace *trace, size_t depth, enum call_step how, uint64_t time)
{
    while (depth_of(trace) > depth)
        end_call(trace, how, time);
}

/* Ends the innermost call and those that it is a tail call of. They all have the same result. */
HOT void end_chain(struct call_trace *trace, enum call_step how, uint64_t time)
{
    uint8_t result_type = VALUE_NONE;
    const struct open_call *call;
    do {
        call = innermost(trace);
        result_type = call->result_type ? call->result_type : result_type;
        end_call(trace, how, time);
    } while (call->is_tail);
    call_capture_expect_result(&trace->capture, result_type);
}

/* Makes the call with that slot the innermost, if there is one. */
HOT bool come_back_to(struct call_trace *trace, uint64_t slot, uint64_t time)
{
    if (likely(innermost(trace)->slot == slot))
        return true;
    size_t depth = open_calls_find(&trace->open, slot);
    if (depth)
        end_calls_above(trace, depth, STEP_LEFT, time);
    return depth != 0;
}

/* A new call's return address overwrites what lay at its slot, and shows that the frames just below are gone. Calls
 * further away may be on another stack, and stay. */
static void end_overwritten_calls(struct call_trace *trace, uint64_t slot, uint64_t time)
{
    if (come_back_to(trace, slot, time))
        end_chain(trace, STEP_LEFT, time);
    while (depth_of(trace) && slot - innermost(trace)->slot <= NEAR)
        end_call(trace, STEP_LEFT, time);
}

/* Keeps a state machine of tail calls from nesting without end. Returns whether any of the chain is left. */
static bool cut_cycle(struct call_trace *trace, uint32_t frame, uint64_t time)
{
    const struct open_call *call = innermost(trace);
    while (call->frame != frame && call->is_tail)
        call--;
    if (call->frame != frame)
        return true;
    end_calls_above(trace, (size_t)(call - trace->open.stack.items) - 1, STEP_REPLACED, time);
    return call->is_tail;
}

HOT uint32_t find_node(struct call_sums *sums, struct open_call *caller, uint32_t frame)
{
    struct call_node *nodes = sums->nodes.items;
    uint32_t before = caller->last_callee;
    uint32_t node = before ? nodes[before].next_callee : nodes[caller->node].first_callee;
    if (unlikely(nodes[node].key != id_pair(nodes[caller->node].base, frame))) {
        node = call_sums_find(sums, caller->node, frame);
        nodes = sums->nodes.items;
        *(before ? &nodes[before].next_callee : &nodes[caller->node].first_callee) = node;
    }
    return caller->last_callee = node;
}

HOT void enter(struct call_trace *trace, enum call_entry entry, const struct traced_probe *probe, uint64_t slot,
               uint64_t time)
{
    if (unlikely(depth_of(trace) == MAX_OPEN_CALLS)) {
        end_calls_above(trace, 0, STEP_UNFINISHED, time);
        entry = entry == ENTRY_TAIL ? ENTRY_CALL : entry;
    }
    add_step(trace, (uint64_t)probe->frame << ENTRY_BITS | entry, time);
    uint32_t node = find_node(&trace->sums, innermost(trace), probe->frame);
    trace->sums.nodes.items[node].calls++;
    if (entry == ENTRY_UNTIMED)
        call_sums_charge(&trace->sums, node, time);
    else
        vec_push(&trace->open.stack, (struct open_call){slot, probe->frame, node, .result_type = probe->values.result,
                                                        .is_tail = entry == ENTRY_TAIL});
    call_capture_expect_arguments(&trace->capture, &probe->values);
}

HOT void take_call(struct call_trace *trace, const struct traced_probe *probe, uint64_t slot, uint64_t time)
{
    uint64_t gap = innermost(trace)->slot - slot;
    if (unlikely(gap - 1 >= NEAR) && depth_of(trace))
        end_overwritten_calls(trace, slot, time);
    enter(trace, ENTRY_CALL, probe, slot, time);
}

static void take_tail_call(struct call_trace *trace, const struct traced_probe *probe, uint64_t slot, uint64_t time)
{
    if (come_back_to(trace, slot, time) && cut_cycle(trace, probe->frame, time))
        enter(trace, ENTRY_TAIL, probe, slot, time);
    else
        take_call(trace, probe, slot, time);
}

static void take_value(struct call_trace *trace, const struct call_record *record)
{
    struct call_value value;
    if (!call_capture_take(&trace->capture, record, &value))
        return;
    buffer_append_byte(&trace->steps, STEP_VALUE);
    call_value_append(&trace->values, &value);
}

/* `probe` is NULL if the record names none that is known. */
static void take_rare_record(struct call_trace *trace, struct call_record record, const struct traced_probe *probe,
                             uint64_t time)
{
    enum call_record_kind kind = call_record_kind(&record);
    uint64_t slot = call_record_slot(&record);
    if (kind == CALL_RECORD_NUMBER || kind == CALL_RECORD_TEXT || kind == CALL_RECORD_NO_TEXT) {
        take_value(trace, &record);
    } else if (kind == CALL_RECORD_TAIL && probe) {
        take_tail_call(trace, probe, slot, time);
    } else if (kind == CALL_RECORD_UNTIMED && probe) {
        /* It may have been entered by a jump, so a call with the same slot stays. */
        enter(trace, ENTRY_UNTIMED, probe, slot, time);
    } else {
        if (kind == CALL_RECORD_UNWOUND && depth_of(trace))
            end_chain(trace, STEP_LEFT, time);
        while (kind == CALL_RECORD_ESCAPE && innermost(trace)->slot < slot)
            end_call(trace, STEP_LEFT, time);
        call_capture_expect_result(&trace->capture, VALUE_NONE);
    }
}

struct feed {
    const struct traced_probe *probes;
    size_t probe_count;
    struct stamp_clock clock;
    int64_t scale; /* time_per_stamp, in fixed point */
};

/* Never before `earliest`. */
HOT uint64_t time_of(const struct call_record *record, const struct feed *feed, uint64_t earliest)
{
    int64_t age = (int64_t)((__int128)call_record_age(record, feed->clock.stamp) * feed->scale >> SCALE_BITS);
    int64_t time = (int64_t)(feed->clock.time - (uint64_t)age);
    return unlikely(time < (int64_t)earliest || age < -(int64_t)MAX_LEAD) ? earliest : (uint64_t)time;
}

HOT const struct traced_probe *probe_of(const struct call_record *record, const struct feed *feed)
{
    uint32_t id = call_record_probe(record);
    return id < feed->probe_count && feed->probes[id].frame ? &feed->probes[id] : NULL;
}

static void take_records(struct call_trace *trace, const struct call_record *records, size_t count, struct feed feed)
{
    for (size_t i = 0; i < count; i++) {
        struct call_record record = records[i];
        enum call_record_kind kind = call_record_kind(&record);
        uint64_t time = time_of(&record, &feed, trace->time);
        if (kind == CALL_RECORD_RETURN && come_back_to(trace, call_record_slot(&record), time)) {
            end_chain(trace, STEP_RETURNED, time);
            continue;
        }
        const struct traced_probe *probe = probe_of(&record, &feed);
        if (likely(kind == CALL_RECORD_ENTER && probe))
            take_call(trace, probe, call_record_slot(&record), time);
        else
            take_rare_record(trace, record, probe, time);
    }
}

static void write_row(struct call_trace *trace, uint64_t end)
{
    struct calls_row row = {trace->sums.thread,           trace->row_time,
                            end - trace->row_time,        buffer_bytes(&trace->steps),
                            buffer_bytes(&trace->delays), buffer_bytes(&trace->values)};
    writer_add_calls(trace->sums.ingest->writer, &row);
    trace->steps.size = trace->delays.size = trace->values.size = 0;
    trace->row_time = trace->time;
}

/* Keeps the thread's memory bounded, however many stacks it goes through. */
static void renew_nodes(struct call_trace *trace)
{
    call_sums_flush(&trace->sums, innermost(trace)->node, trace->time);
    call_sums_forget(&trace->sums);
    struct open_call *stack = trace->open.stack.items;
    for (size_t i = 0; i <= depth_of(trace); i++) {
        stack[i].node = i ? call_sums_find(&trace->sums, stack[i - 1].node, stack[i].frame) : 0;
        stack[i].last_callee = 0;
    }
}

void call_trace_feed(struct call_trace *trace, const struct call_record *records, size_t count,
                     const struct traced_probe *probes, size_t probe_count, struct stamp_clock clock)
{
    struct feed feed = {probes, probe_count, clock, (int64_t)(clock.time_per_stamp * (double)(1ULL << SCALE_BITS))};
    for (size_t done = 0; done < count; done += RECORDS_PER_BATCH) {
        take_records(trace, records + done, MIN(count - done, RECORDS_PER_BATCH), feed);
        if (MAX(trace->steps.size, trace->values.size) >= ROW_SIZE)
            write_row(trace, trace->time);
        if (trace->sums.nodes.count > MAX_NODES + 2 * depth_of(trace))
            renew_nodes(trace);
    }
}

void call_trace_flush(struct call_trace *trace, uint64_t now)
{
    uint64_t end = depth_of(trace) ? MAX(now, trace->time) : trace->time;
    call_sums_flush(&trace->sums, innermost(trace)->node, end);
    if (trace->steps.size || depth_of(trace))
        write_row(trace, end);
}

void call_trace_close(struct call_trace *trace, uint64_t time)
{
    end_calls_above(trace, 0, STEP_UNFINISHED, MAX(time, trace->time));
    call_capture_expect_result(&trace->capture, VALUE_NONE);
    call_trace_flush(trace, time);
}
