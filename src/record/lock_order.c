#include "record/lock_order.h"

enum { MAX_HOLDS = 1 << 20, MAX_THREADS_OF_STEP = 16, MAX_CYCLE = 64, MAX_WORK = 20 * 1000 * 1000 };

/* From one hold of a step to the lock that the step wants. */
struct edge {
    uint32_t step;
    uint32_t hold;
    uint32_t next;   /* from the same lock, plus one */
    uint32_t parent; /* on the way from the edge that a search starts with */
    uint32_t visit;
};

struct node {
    uint32_t first_edge; /* plus one */
    uint32_t incoming;
    bool is_on_no_cycle;
};

struct search {
    struct lock_order *order;
    struct edge *edges; /* as many as the graph has holds */
    uint32_t edge_count;
    struct node *nodes; /* by lock */
    VEC(uint32_t) queue;
    size_t work;
};

void lock_order_deinit(struct lock_order *order)
{
    vec_deinit(&order->steps);
    vec_deinit(&order->holds);
    id_map_deinit(&order->thread_counts);
    id_map_deinit(&order->known);
    id_map_deinit(&order->settled);
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return ((hash ^ hash >> 29) + value + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

bool lock_order_add(struct lock_order *order, struct order_step step, const struct order_hold *holds)
{
    uint64_t hash = mix(0, id_pair(step.wanted.is_shared, step.wanted.lock));
    for (uint32_t i = 0; i < step.hold_count; i++) {
        if (holds[i].lock == step.wanted.lock)
            return false;
        hash = mix(hash, id_pair(holds[i].is_shared, holds[i].lock));
    }
    uint32_t threads = id_map_get(&order->thread_counts, hash);
    threads = threads == ID_NONE ? 0 : threads;
    if (!step.hold_count || threads == MAX_THREADS_OF_STEP ||
        id_map_get(&order->known, mix(hash, step.thread)) != ID_NONE)
        return false;
    if (order->holds.count + step.hold_count > MAX_HOLDS) {
        order->is_partial = true;
        return false;
    }
    id_map_set(&order->thread_counts, hash, threads + 1);
    id_map_set(&order->known, mix(hash, step.thread), 0);
    step.first_hold = (uint32_t)order->holds.count;
    vec_push(&order->steps, step);
    order->lock_count = MAX(order->lock_count, step.wanted.lock + 1);
    for (uint32_t i = 0; i < step.hold_count; i++) {
        vec_push(&order->holds, holds[i]);
        order->lock_count = MAX(order->lock_count, holds[i].lock + 1);
    }
    return true;
}

void lock_order_settle(struct lock_order *order, uint32_t held, uint32_t wanted)
{
    id_map_set(&order->settled, id_pair(held, wanted), 0);
}

static const struct order_step *step_of(const struct search *search, uint32_t edge)
{
    return &search->order->steps.items[search->edges[edge].step];
}

static const struct order_hold *hold_of(const struct search *search, uint32_t edge)
{
    return &search->order->holds.items[search->edges[edge].hold];
}

static void link_edges(struct search *search, size_t step_count)
{
    const struct lock_order *order = search->order;
    for (uint32_t i = 0; i < step_count; i++) {
        const struct order_step *step = &order->steps.items[i];
        for (uint32_t hold = step->first_hold + step->hold_count; hold-- > step->first_hold;) {
            struct node *from = &search->nodes[order->holds.items[hold].lock];
            search->edges[search->edge_count++] = (struct edge){i, hold, from->first_edge};
            from->first_edge = search->edge_count;
            search->nodes[step->wanted.lock].incoming++;
        }
    }
}

/* Sets aside the locks that no cycle leads to. In a program that keeps to one order, that is all of them. */
static void peel(struct search *search)
{
    for (uint32_t i = 0; i < search->order->lock_count; i++)
        if (!search->nodes[i].incoming)
            vec_push(&search->queue, i);
    while (search->queue.count) {
        struct node *node = &search->nodes[search->queue.items[--search->queue.count]];
        node->is_on_no_cycle = true;
        for (uint32_t edge = node->first_edge; edge; edge = search->edges[edge - 1].next) {
            uint32_t wanted = step_of(search, edge - 1)->wanted.lock;
            if (--search->nodes[wanted].incoming == 0)
                vec_push(&search->queue, wanted);
        }
    }
}

static bool excludes(const struct order_hold *a, const struct order_hold *b)
{
    return a->lock == b->lock && !(a->is_shared && b->is_shared);
}

static bool can_coincide(struct search *search, const struct order_step *a, const struct order_step *b)
{
    const struct order_hold *holds = search->order->holds.items;
    search->work += (size_t)a->hold_count * b->hold_count;
    for (uint32_t i = 0; i < a->hold_count; i++)
        for (uint32_t j = 0; j < b->hold_count; j++)
            if (excludes(&holds[a->first_hold + i], &holds[b->first_hold + j]))
                return false;
    return a->thread != b->thread;
}

static bool can_extend(struct search *search, uint32_t last, uint32_t edge)
{
    if (!excludes(&step_of(search, last)->wanted, hold_of(search, edge)))
        return false;
    for (size_t length = 1; last != ID_NONE; last = search->edges[last].parent)
        if (++length > MAX_CYCLE || !can_coincide(search, step_of(search, last), step_of(search, edge)))
            return false;
    return true;
}

/* Breadth first, so the cycle is a shortest one. Returns its last edge, or ID_NONE. */
static uint32_t find_cycle(struct search *search, uint32_t start)
{
    struct edge *edges = search->edges;
    edges[start].parent = ID_NONE;
    edges[start].visit = start + 1;
    search->queue.count = 0;
    vec_push(&search->queue, start);
    for (size_t i = 0; i < search->queue.count && search->work < MAX_WORK; i++) {
        uint32_t last = search->queue.items[i];
        uint32_t next = search->nodes[step_of(search, last)->wanted.lock].first_edge;
        for (; next; next = edges[next - 1].next, search->work++) {
            uint32_t edge = next - 1;
            if (edges[edge].visit == start + 1 || !can_extend(search, last, edge))
                continue;
            edges[edge].parent = last;
            edges[edge].visit = start + 1;
            if (excludes(&step_of(search, edge)->wanted, hold_of(search, start)))
                return edge;
            vec_push(&search->queue, edge);
        }
    }
    return ID_NONE;
}

static uint64_t key_of_locks(const struct search *search, uint32_t edge)
{
    return id_pair(hold_of(search, edge)->lock, step_of(search, edge)->wanted.lock);
}

static uint64_t key_of_code(const struct search *search, uint32_t edge)
{
    return id_pair(ID_NONE, step_of(search, edge)->wanted.stack);
}

static bool is_settled(const struct search *search, uint32_t edge)
{
    const struct id_map *settled = &search->order->settled;
    return id_map_get(settled, key_of_locks(search, edge)) != ID_NONE ||
           id_map_get(settled, key_of_code(search, edge)) != ID_NONE;
}

static void report(struct search *search, uint32_t last, struct order_listener listener)
{
    uint32_t steps[MAX_CYCLE];
    size_t first = MAX_CYCLE;
    for (uint32_t edge = last; edge != ID_NONE; edge = search->edges[edge].parent) {
        steps[--first] = search->edges[edge].step;
        id_map_set(&search->order->settled, key_of_locks(search, edge), 0);
        id_map_set(&search->order->settled, key_of_code(search, edge), 0);
    }
    listener.on_cycle(listener.context, search->order, steps + first, MAX_CYCLE - first);
}

void lock_order_search(struct lock_order *order, uint64_t time, struct order_listener listener)
{
    size_t count = order->steps.count;
    while (count > order->searched_count && order->steps.items[count - 1].time >= time)
        count--;
    if (count == order->searched_count)
        return;
    struct search search = {order, xcalloc(order->holds.count, sizeof(struct edge)),
                            .nodes = xcalloc(order->lock_count, sizeof(struct node))};
    link_edges(&search, count);
    peel(&search);
    /* A cycle that is new has a step that is. */
    for (uint32_t edge = 0; edge < search.edge_count && search.work < MAX_WORK; edge++) {
        if (search.edges[edge].step < order->searched_count ||
            search.nodes[hold_of(&search, edge)->lock].is_on_no_cycle || is_settled(&search, edge))
            continue;
        uint32_t last = find_cycle(&search, edge);
        if (last != ID_NONE)
            report(&search, last, listener);
    }
    order->searched_count = count;
    order->is_partial |= search.work >= MAX_WORK;
    free(search.edges);
    free(search.nodes);
    vec_deinit(&search.queue);
}
