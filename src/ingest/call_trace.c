#include "ingest/call_trace.h"

#include "base/clock.h"
#include "ingest/call_capture.h"
#include "ingest/call_clock.h"
#include "ingest/call_sums.h"
#include "ingest/open_calls.h"

/* Slots this close are taken to be on the same machine stack. */
#define NEAR (16 * KIB)
/* A row is written when its steps or its values reach this size. */
#define ROW_SIZE (128 * KIB)
/* A stamp that lies further after the clock's reading is garbage. */
#define MAX_LEAD (60 * SECOND)

enum { RECORDS_PER_BATCH = 1024 };

struct call_trace {
    struct open_calls open;
    struct call_sums sums;
    struct call_capture capture;
    struct call_clock clock;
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
    call_sums_init(&trace->sums, ingest, thread_row, &trace->open);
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

static struct open_call *innermost(struct call_trace *trace)
{
    return vec_last(&trace->open.stack);
}

static size_t depth_of(const struct call_trace *trace)
{
    return trace->open.stack.count - 1;
}

/* Whether a call with that slot can be a callee, on the same machine stack. Any can be the outermost. */
static inline bool is_just_below(uint64_t slot, const struct open_call *call)
{
    return call->slot - slot - 1 < NEAR || call->frame == 0;
}

static void add_step(struct call_trace *trace, uint64_t step, uint64_t time)
{
    call_sums_charge(&trace->sums, time);
    buffer_append_varint(&trace->steps, step);
    buffer_append_varint(&trace->delays, time - trace->time);
    trace->time = time;
}

static void end_call(struct call_trace *trace, enum call_step how, uint64_t time)
{
    add_step(trace, how, time);
    call_sums_leave(&trace->sums, innermost(trace), trace->sums.charged);
    trace->open.stack.count--;
}

static void end_calls_above(struct call_trace *trace, size_t depth, enum call_step how, uint64_t time)
{
    while (depth_of(trace) > depth)
        end_call(trace, how, time);
}

/* Ends the innermost call and those that it is a tail call of. They all have the same result. */
static void end_chain(struct call_trace *trace, enum call_step how, uint64_t time)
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
static bool come_back_to(struct call_trace *trace, uint64_t slot, uint64_t time)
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

static void enter(struct call_trace *trace, enum call_entry entry, const struct traced_probe *probe, uint64_t slot,
                  uint64_t time)
{
    if (unlikely(depth_of(trace) == MAX_OPEN_CALLS)) {
        end_calls_above(trace, 0, STEP_UNFINISHED, time);
        entry = entry == ENTRY_TAIL ? ENTRY_CALL : entry;
    }
    add_step(trace, (uint64_t)probe->frame << ENTRY_BITS | entry, time);
    vec_push(&trace->open.stack, (struct open_call){slot, probe->frame, probe->values.result, entry == ENTRY_TAIL});
    call_sums_enter(&trace->sums, innermost(trace), trace->sums.charged);
    if (entry == ENTRY_UNTIMED) {
        call_sums_leave(&trace->sums, innermost(trace), trace->sums.charged);
        trace->open.stack.count--;
    }
    call_capture_expect_arguments(&trace->capture, &probe->values);
}

static void take_call(struct call_trace *trace, const struct traced_probe *probe, uint64_t slot, uint64_t time)
{
    if (!is_just_below(slot, innermost(trace)))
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
static void take_record(struct call_trace *trace, struct call_record record, const struct traced_probe *probe,
                        uint64_t time)
{
    enum call_record_kind kind = call_record_kind(&record);
    uint64_t slot = call_record_slot(&record);
    if (kind == CALL_RECORD_NUMBER || kind == CALL_RECORD_TEXT || kind == CALL_RECORD_NO_TEXT) {
        take_value(trace, &record);
    } else if (kind == CALL_RECORD_RETURN && come_back_to(trace, slot, time)) {
        end_chain(trace, STEP_RETURNED, time);
    } else if (kind == CALL_RECORD_ENTER && probe) {
        take_call(trace, probe, slot, time);
    } else if (kind == CALL_RECORD_TAIL && probe) {
        take_tail_call(trace, probe, slot, time);
    } else if (kind == CALL_RECORD_UNTIMED && probe) {
        /* It may have been entered by a jump, so a call with the same slot stays. */
        enter(trace, ENTRY_UNTIMED, probe, slot, time);
    } else {
        if (kind == CALL_RECORD_UNWOUND && depth_of(trace))
            end_chain(trace, STEP_LEFT, time);
        uint64_t reach = call_record_probe(&record) ? call_record_probe(&record) * sizeof slot : slot;
        while (kind == CALL_RECORD_ESCAPE && innermost(trace)->slot < slot && slot - innermost(trace)->slot <= reach)
            end_call(trace, STEP_LEFT, time);
        call_capture_expect_result(&trace->capture, VALUE_NONE);
    }
}

struct feed {
    const struct traced_probe *probes;
    size_t probe_count;
    struct call_clock clock;
};

static inline const struct traced_probe *probe_of(const struct call_record *record, const struct feed *feed)
{
    uint32_t id = call_record_probe(record);
    return id < feed->probe_count && feed->probes[id].frame ? &feed->probes[id] : NULL;
}

/* Does what take_record does for as long as the records are plain entries and returns, in order and within the window,
 * which nearly all are. This loop sets the pace of a traced program, so it keeps its state in registers. Returns the
 * first record that it did not take. */
static const struct call_record *take_plain_records(struct call_trace *trace, const struct call_record *record,
                                                    const struct call_record *end, const struct feed *feed)
{
    struct call_sums *sums = &trace->sums;
    size_t count = (size_t)(end - record);
    vec_reserve(&trace->open.stack, trace->open.stack.count + count);
    struct open_call *top = innermost(trace);
    uint8_t *step = buffer_reserve(&trace->steps, count * VARINT_MAX_BYTES);
    uint8_t *delay = buffer_reserve(&trace->delays, count * VARINT_MAX_BYTES);
    uint64_t last = trace->time;
    for (; record < end; record++) {
        uint64_t time = (uint64_t)call_clock_time(&feed->clock, record);
        uint64_t slot = call_record_slot(record);
        if (unlikely(time - last >= sums->window_end - last))
            break;
        if (call_record_kind(record) == CALL_RECORD_RETURN) {
            if (unlikely(top->slot != slot || top->is_tail || top->result_type))
                break;
            top->self += time - last;
            call_sums_leave(sums, top--, time);
            *step++ = STEP_RETURNED;
        } else {
            const struct traced_probe *probe = probe_of(record, feed);
            if (unlikely(call_record_kind(record) != CALL_RECORD_ENTER || !probe ||
                         value_types_have_any(&probe->values) || !is_just_below(slot, top)))
                break;
            uint32_t frame = probe->frame;
            top->self += time - last;
            *++top = (struct open_call){slot, frame};
            call_sums_enter(sums, top, time);
            step += varint_encode_short(step, (uint64_t)frame << ENTRY_BITS | ENTRY_CALL);
        }
        delay += varint_encode_short(delay, time - last);
        last = time;
    }
    trace->open.stack.count = (size_t)(top + 1 - trace->open.stack.items);
    trace->steps.size = (size_t)(step - trace->steps.data);
    trace->delays.size = (size_t)(delay - trace->delays.data);
    trace->time = sums->charged = last;
    return record;
}

static bool can_take_plainly(const struct call_trace *trace)
{
    return trace->time == trace->sums.charged && depth_of(trace) < MAX_OPEN_CALLS - RECORDS_PER_BATCH &&
           !trace->capture.is_waiting;
}

static void take_records(struct call_trace *trace, const struct call_record *record, const struct call_record *end,
                         const struct feed *feed)
{
    for (; record < end; record++) {
        if (can_take_plainly(trace) && (record = take_plain_records(trace, record, end, feed)) == end)
            return;
        int64_t time = call_clock_time(&feed->clock, record);
        bool is_plausible = time >= (int64_t)trace->time && (uint64_t)time <= feed->clock.time + MAX_LEAD;
        take_record(trace, *record, probe_of(record, feed), is_plausible ? (uint64_t)time : trace->time);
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

void call_trace_feed(struct call_trace *trace, const struct call_record *records, size_t count,
                     const struct traced_probe *probes, size_t probe_count, struct stamp_clock clock)
{
    if (count == 0)
        return;
    call_clock_set(&trace->clock, clock, records, count);
    struct feed feed = {probes, probe_count, trace->clock};
    /* The thread's earlier rows, of the program before an exec, must not be overlapped. */
    int64_t first = trace->time || trace->steps.size ? 0 : call_clock_time(&feed.clock, records);
    if (first > 0 && (uint64_t)first <= clock.time + MAX_LEAD)
        trace->time = trace->row_time = (uint64_t)first;
    for (size_t done = 0; done < count; done += RECORDS_PER_BATCH) {
        take_records(trace, records + done, records + MIN(count, done + RECORDS_PER_BATCH), &feed);
        if (MAX(trace->steps.size, trace->values.size) >= ROW_SIZE)
            write_row(trace, trace->time);
    }
}

void call_trace_flush(struct call_trace *trace, uint64_t now)
{
    uint64_t end = depth_of(trace) ? MAX(now, trace->time) : trace->time;
    call_sums_flush(&trace->sums, end);
    if (trace->steps.size || depth_of(trace))
        write_row(trace, end);
}

void call_trace_close(struct call_trace *trace, uint64_t time)
{
    end_calls_above(trace, 0, STEP_UNFINISHED, MAX(time, trace->time));
    call_capture_expect_result(&trace->capture, VALUE_NONE);
    call_trace_flush(trace, time);
}
