/* Which lock an address stands for, what it is called, and what is known of a thread's holds. */
#include "record/lock_state.h"

struct lock *lock_at(const struct lock_process *process, uint64_t address)
{
    uint32_t number = id_map_get(&process->by_address, address);
    return number == ID_NONE ? NULL : process->locks.items[number];
}

static bool is_in_use(const struct lock_process *process, const struct lock *lock)
{
    vec_for(thread, &process->threads)
        if ((*thread)->wait.lock == lock || (*thread)->wait.mutex == lock)
            return true;
    return lock->is_ordered;
}

void lock_forget(struct lock_process *process, struct lock *lock)
{
    id_map_remove(&process->by_address, lock->address);
    lock_write_blames(process, lock);
    if (!is_in_use(process, lock))
        vec_push(&process->spare, lock->number);
}

static struct lock *add_lock(struct lock_process *process, const struct lock_use *use, uint32_t stack)
{
    uint32_t number = (uint32_t)process->locks.count;
    if (process->spare.count)
        number = process->spare.items[--process->spare.count];
    else
        vec_push(&process->locks, xcalloc(1, sizeof(struct lock)));
    struct lock *lock = process->locks.items[number];
    vec_deinit(&lock->blames);
    *lock = (struct lock){number, use->address, use->tag, lock_use_kind(use), stack};
    return lock;
}

static struct lock *find_join(struct lock_process *process, uint32_t stack)
{
    if (id_map_get(&process->joins, stack) == ID_NONE)
        id_map_set(&process->joins, stack, add_lock(process, &(struct lock_use){.flags = LOCK_JOIN}, stack)->number);
    return process->locks.items[id_map_get(&process->joins, stack)];
}

struct lock *lock_find(struct lock_process *process, const struct lock_use *use, uint32_t stack)
{
    if (lock_use_kind(use) == LOCK_JOIN)
        return find_join(process, stack);
    struct lock *lock = lock_at(process, use->address);
    if (lock && lock->kind == lock_use_kind(use) && (lock->tag == use->tag || !use->tag))
        return lock;
    if (lock)
        lock_forget(process, lock);
    lock = add_lock(process, use, stack);
    id_map_set(&process->by_address, use->address, lock->number);
    return lock;
}

static const struct data_names *names_of(struct lock_collector *collector, const struct known_object *known)
{
    uint32_t index = id_map_intern(&collector->names_by_object, known->id, (uint32_t)collector->names.count);
    if (index == collector->names.count) {
        vec_push(&collector->names, (struct data_names){0});
        data_names_load(vec_last(&collector->names), known->object);
    }
    return &collector->names.items[index];
}

/* Only code is among the mappings, but an object's data keeps its distance from that. */
static void append_symbol(struct lock_process *process, uint64_t address, struct buffer *symbol)
{
    vec_for(mapping, &process->hooked->space.mappings) {
        const struct known_object *known = mapping->known;
        if (mapping->can_unwind && known->object && object_has_data_at(known->object, address - mapping->bias) &&
            data_names_append(names_of(process->collector, known), address - mapping->bias, symbol))
            return;
    }
}

uint32_t lock_row(struct lock_process *process, struct lock *lock)
{
    if (lock->row)
        return lock->row;
    SCOPED(buffer_deinit) struct buffer symbol = {0};
    append_symbol(process, lock->address, &symbol);
    return lock->row = writer_add_lock(lock_writer(process),
                                       (struct lock_row){lock->kind, process->hooked->row, lock->first_stack,
                                                         lock->address, buffer_bytes(&symbol)});
}

static struct known_stack *find_stack(const struct lock_thread *thread, uint64_t address)
{
    for (size_t i = thread->stacks.count; i-- > 0;)
        if (thread->stacks.items[i].address == address)
            return &thread->stacks.items[i];
    return NULL;
}

static void remove_stack(struct lock_thread *thread, struct known_stack *known)
{
    memmove(known, known + 1, (size_t)(vec_last(&thread->stacks) - known) * sizeof *known);
    thread->stacks.count--;
}

void lock_thread_drop_stack(struct lock_thread *thread, uint64_t address)
{
    struct known_stack *known = find_stack(thread, address);
    if (known)
        remove_stack(thread, known);
}

/* A thread that leaves its locks for others to release would gather them without end. */
void lock_thread_keep_stack(struct lock_thread *thread, uint64_t address, uint32_t stack)
{
    if (thread->stacks.count > MAX_HELD_LOCKS)
        remove_stack(thread, thread->stacks.items);
    vec_push(&thread->stacks, (struct known_stack){address, stack});
}

uint32_t lock_hold_stack(struct lock_process *process, const struct lock_thread *thread, const struct lock_use *hold)
{
    struct recording *recording = process->collector->context.recording;
    const struct known_stack *known = hold->flags & LOCK_HAS_STACK ? find_stack(thread, hold->address) : NULL;
    if (known)
        return known->stack;
    return hold->caller ? hooked_caller_stack(recording, process->hooked, hold->caller)
                        : ingest_stack(&recording->ingest, 0, ingest_marker(&recording->ingest, MARKER_UNKNOWN_HOLDER));
}

size_t lock_thread_read_held(const struct lock_thread *thread, struct lock_use held[MAX_HELD_LOCKS])
{
    const struct lock_seat *seat = &hooked_seat(thread->hooked)->locks;
    uint32_t shown = __atomic_load_n(&seat->held_count, __ATOMIC_ACQUIRE);
    size_t count = 0;
    for (size_t i = 0; i < MIN(shown, MAX_HELD_LOCKS); i++) {
        held[count] = seat->held[i];
        count += !(held[count].flags & LOCK_IS_NESTED) && lock_kind_has_holder(lock_use_kind(&held[count]));
    }
    return count;
}
