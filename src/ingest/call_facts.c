/* The parts of call_trace.h that keep no state. */
#include "base/clock.h"
#include "ingest/call_trace.h"
#include "util/buffer.h"

void call_trace_count(struct ingest *ingest, uint32_t thread_row, uint32_t frame, uint64_t calls, uint64_t from,
                      uint64_t to)
{
    if (calls == 0)
        return;
    struct event event = {from, time_between(from, to), thread_row, ingest_stack(ingest, 0, frame), .values = {calls}};
    writer_add_event(ingest->writer, EVENT_COUNTED_CALLS, &event);
}

void call_trace_declare_metrics(struct writer *writer, bool with_times)
{
    struct metric_row calls = {text_bytes("calls"), text_bytes("count"), text_bytes("calls of probed functions"),
                               EVENT_TRACED_CALLS};
    writer_add_metric(writer, calls);
    calls.event_kind = EVENT_COUNTED_CALLS;
    writer_add_metric(writer, calls);
    if (with_times)
        writer_add_metric(writer, (struct metric_row){text_bytes("call-time"), text_bytes("ns"),
                                                      text_bytes("time in traced calls"), EVENT_TRACED_CALLS, 1});
}

static void declare_cost(struct writer *writer, enum fact_key key, double nanoseconds)
{
    if (nanoseconds > 0 && nanoseconds < (double)SECOND)
        writer_add_fact(writer, (struct fact_row){key, .number = (uint64_t)(nanoseconds * 1000)});
}

void call_trace_declare_costs(struct writer *writer, double traced, double counted)
{
    declare_cost(writer, FACT_TRACED_CALL_COST, traced);
    declare_cost(writer, FACT_COUNTED_CALL_COST, counted);
}

void call_trace_declare_probe(struct writer *writer, uint32_t frame, bool is_traced)
{
    writer_add_probe(writer, (struct probe_row){is_traced ? PROBE_STATE_TRACED : PROBE_STATE_COUNTED, frame});
}

void call_trace_declare_refusal(struct writer *writer, const char *function, const char *object, const char *reason)
{
    writer_add_probe(writer, (struct probe_row){PROBE_STATE_REFUSED, 0, text_bytes(function), text_bytes(object),
                                                text_bytes(reason)});
}
