#include "inject/agent_merge.h"

#include "base/min_heap.h"
#include "os/time.h"

struct merge {
    struct agents *agents;
    struct stamp_reading watermark;
    double time_per_stamp;
};

struct stamp_reading agent_read_stamp(const struct wire_settings *settings)
{
    struct stamp_reading reading = {time_now()};
    reading.time = reading.stamp;
    /* A reading is tried again if something came between its two halves. */
    for (int attempt = 0; settings->uses_ticks && attempt < 8; attempt++) {
        uint64_t before = reading.time;
        reading.stamp = arch_ticks();
        reading.time = time_now();
        if (reading.time - before < 2 * MICROSECOND)
            break;
    }
    return reading;
}

double agent_time_per_stamp(const struct agents *agents, struct stamp_reading now)
{
    struct stamp_reading first = agents->first_reading;
    return (double)(now.time - first.time) / (double)MAX(now.stamp - first.stamp, 1);
}

/* Counts back from the watermark, so that an error in the rate hardly matters. */
static uint64_t time_of(const struct merge *merge, uint64_t stamp)
{
    uint64_t age = merge->watermark.stamp - MAX(stamp, merge->agents->first_reading.stamp);
    return time_between((uint64_t)((double)age * merge->time_per_stamp), merge->watermark.time);
}

/* Whether the source has a record from before the watermark. */
static bool advance(const struct merge *merge, struct merge_source *source)
{
    const struct agents *agents = merge->agents;
    struct ring_reader *reader = &source->slot->reader;
    if (reader->is_damaged)
        return false;
    if (!ring_peek(reader, &source->next)) {
        if (reader->is_damaged && agents->listener.on_damage)
            agents->listener.on_damage(agents->listener.context, source->link->pid);
        return false;
    }
    uint64_t *stamp = &source->next.header.stamp;
    /* A stamp from the future must not hold up the ring for good. */
    if (*stamp > merge->watermark.stamp && *stamp > agent_read_stamp(&agents->settings).stamp)
        *stamp = merge->watermark.stamp;
    return *stamp <= merge->watermark.stamp;
}

DEFINE_MIN_HEAP(sources, struct merge_source, .next.header.stamp)

static void hand_over(const struct merge *merge, struct merge_source *source)
{
    const struct record_header *header = &source->next.header;
    struct link_slot *slot = source->slot;
    if (header->kind == RECORD_THREAD_START) {
        uint32_t tid = id_map_get(&source->link->tid_by_inner, header->value);
        slot->inner_tid = (pid_t)header->value;
        slot->tid = tid == ID_NONE ? slot->inner_tid : (pid_t)tid;
    }
    const struct agent_listener *listener = &merge->agents->listener;
    if (slot->tid > 0 && listener->on_record)
        listener->on_record(listener->context,
                            &(struct agent_record){source->link, slot->tid, time_of(merge, header->stamp), header->kind,
                                                   header->value, source->next.payload});
    if (header->kind == RECORD_THREAD_END)
        slot->tid = 0;
    ring_consume(&slot->reader, &source->next);
}

static void gather_sources(const struct merge *merge)
{
    struct agents *agents = merge->agents;
    agents->sources.count = 0;
    vec_for(link, &agents->links) {
        agent_link_update(*link);
        vec_for(slot, &(*link)->slots) {
            struct merge_source source = {*link, slot};
            if (advance(merge, &source))
                vec_push(&agents->sources, source);
        }
    }
    sources_build(agents->sources.items, agents->sources.count);
}

void agent_merge(struct agents *agents)
{
    struct merge merge = {agents, agent_read_stamp(&agents->settings)};
    merge.time_per_stamp = agent_time_per_stamp(agents, merge.watermark);
    gather_sources(&merge);

    struct merge_source *heap = agents->sources.items;
    size_t count = agents->sources.count;
    /* No more was in the rings at the watermark, whatever stamps a target goes on to make up. */
    for (size_t left = count * (RING_SIZE / RING_UNIT); count && left; left--) {
        hand_over(&merge, &heap[0]);
        if (!advance(&merge, &heap[0]))
            heap[0] = heap[--count];
        sources_settle(heap, count, 0);
    }
}
