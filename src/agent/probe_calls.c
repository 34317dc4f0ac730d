/* Counts and traces calls. Each routine deals with the usual case by itself, and leaves the rest to a slower one.
 *
 * A signal handler may come between any two instructions and make calls of its own. So a record's place is claimed in
 * one step, and the record is sealed in another. */
#include "agent/agent.h"
#include "agent/hook.h"
#include "agent/hub.h"

/* The ring keeps this many records free: for values, and for handlers that come after the check for room. */
enum { RING_SLACK = 2048, TEXT_RECORDS = (MAX_VALUE_TEXT + 1) / sizeof(uint64_t) };
enum { MAX_RECORDS_OF_CALL = 1 + MAX_VALUE_ARGUMENTS * TEXT_RECORDS };

/* Slots this close are taken to be on the same stack. */
#define NEAR (16 * KIB)

static uint32_t replaced_probes_plus_one[REPLACED_FUNCTIONS];

/* The records of one entry or return. */
struct batch {
    size_t count;
    uint64_t words[MAX_RECORDS_OF_CALL];
    uint8_t kinds[MAX_RECORDS_OF_CALL];
};

__attribute__((always_inline)) static inline void put(struct wire_seat *seat, uint64_t position,
                                                      enum call_record_kind kind, uint64_t word, uint64_t stamp)
{
    volatile struct call_record *record = &seat->ring[position % CALL_RING_RECORDS];
    record->word = word;
    record->seal = stamp << CALL_STAMP_SHIFT | call_lap_bits(position) | kind;
}

static bool await_room(struct wire_seat *seat)
{
    for (;;) {
        uint64_t limit = seat->tail + CALL_RING_RECORDS - RING_SLACK;
        const struct wire_desk *desk = probe_session->desk;
        if (seat->head < limit) {
            seat->limit = desk && desk->settings.uses_ticks && !seat->awaited_count && !seat->pending_count ? limit : 0;
            return true;
        }
        if (!desk_is_live())
            return false;
        desk_nap();
    }
}

static void write_one(struct wire_seat *seat, enum call_record_kind kind, uint64_t word)
{
    if (await_room(seat))
        put(seat, arch_local_fetch_add(&seat->head, 1), kind, word, desk_stamp());
}

static void add(struct batch *batch, enum call_record_kind kind, uint64_t word)
{
    batch->words[batch->count] = word;
    batch->kinds[batch->count++] = (uint8_t)kind;
}

static void add_text(struct batch *batch, uint64_t address)
{
    uint64_t words[TEXT_RECORDS] = {0};
    char *text = (char *)words;
    size_t length = 0;
    for (; length < MAX_VALUE_TEXT; length++) {
        bool is_new_page = length == 0 || (address + length) % ARCH_PAGE_SIZE == 0;
        if (is_new_page && (agent_is_retired || !kernel_can_read(address + length))) {
            add(batch, CALL_RECORD_NO_TEXT, address);
            return;
        }
        text[length] = ((const char *)address)[length];
        if (!text[length])
            break;
    }
    for (size_t i = 0; i <= length / sizeof *words; i++)
        add(batch, CALL_RECORD_TEXT, words[i]);
}

static void add_value(struct batch *batch, enum value_type type, uint64_t value)
{
    if (type == VALUE_STRING)
        add_text(batch, value);
    else if (type != VALUE_NONE)
        add(batch, CALL_RECORD_NUMBER, value);
}

static void write_batch(struct wire_seat *seat, const struct batch *batch)
{
    if (!await_room(seat))
        return;
    uint64_t position = arch_local_fetch_add(&seat->head, batch->count);
    uint64_t stamp = desk_stamp();
    for (size_t i = 0; i < batch->count; i++)
        put(seat, position + i, batch->kinds[i], batch->words[i], stamp);
}

/* Says where the prelude is to go, and returns the kind of record that is due. */
static enum call_record_kind divert(struct wire_seat *seat, struct probe_frame *frame)
{
    if (is_in_stub(frame->return_address))
        return CALL_RECORD_TAIL;
    uint64_t stub = stub_find(frame->return_address, probe_frame_body(frame));
    if (!stub)
        return CALL_RECORD_UNTIMED;
    frame->operand = stub;
    arch_local_add(&seat->open_stubs, 1);
    return CALL_RECORD_ENTER;
}

__attribute__((used)) static void count_slowly(const struct probe_registers *registers)
{
    struct wire_seat *seat = seat_find();
    if (seat)
        arch_local_add(&seat->counts[registers->frame.operand], 1);
}
ARCH_DEFINE_ROUTINE(probe_count_slowly, count_slowly);

ARCH_LEAN_ROUTINE void probe_count(void)
{
    struct wire_seat *seat = seat_cached();
    if (likely(seat))
        arch_local_add(&seat->counts[ARCH_OWN_PROBE_FRAME()->operand], 1);
    else
        ARCH_CALL_ROUTINE(probe_count_slowly, ARCH_OWN_PROBE_FRAME()->operand);
}

__attribute__((used)) static void trace_slowly(const struct probe_registers *registers)
{
    struct probe_frame *frame = (struct probe_frame *)registers->frame.operand;
    uint64_t word = call_word((uint64_t)&frame->return_address, (uint32_t)frame->operand);
    frame->operand = probe_frame_body(frame);
    struct wire_seat *seat = seat_find();
    if (seat && !seat->is_timing)
        write_one(seat, divert(seat, frame), word);
}
ARCH_DEFINE_ROUTINE(probe_trace_slowly, trace_slowly);

ARCH_LEAN_ROUTINE void probe_trace(void)
{
    volatile struct probe_frame *frame = ARCH_OWN_PROBE_FRAME();
    uint64_t index = stub_hash(frame->return_address, probe_frame_body(frame)) & (agent_probes.pool.count - 1);
    struct wire_seat *seat = seat_cached();
    if (unlikely(!seat || seat->head >= seat->limit || !agent_probes.pool.count ||
                 !stub_serves(index, frame->return_address, probe_frame_body(frame)))) {
        ARCH_CALL_ROUTINE(probe_trace_slowly, frame);
        return;
    }
    uint64_t word = call_word((uint64_t)&frame->return_address, (uint32_t)frame->operand);
    frame->operand = stub_address(agent_probes.pool.code, index);
    arch_local_add(&seat->open_stubs, 1);
    uint64_t position = arch_local_fetch_add(&seat->head, 1);
    put(seat, position, CALL_RECORD_ENTER, word, arch_ticks());
}

/* Returns the type of the result that was awaited in this slot, and forgets it with those of the calls that it has
 * outlived. Lower slots that are far off may be on another stack, such as that which a signal has interrupted. */
static enum value_type take_awaited(struct wire_seat *seat, uint64_t slot)
{
    bool is_near = true;
    for (uint32_t count = MIN(seat->awaited_count, MAX_AWAITED); count && seat->awaited[count - 1] >> 3 <= slot;) {
        uint64_t entry = seat->awaited[--count];
        is_near &= slot - (entry >> 3) <= NEAR;
        if (is_near || entry >> 3 == slot)
            seat->awaited_count = count;
        if (entry >> 3 == slot)
            return entry & 7;
    }
    return VALUE_NONE;
}

static void await_result(struct wire_seat *seat, uint64_t slot, enum value_type type)
{
    take_awaited(seat, slot);
    if (seat->awaited_count < MAX_AWAITED) {
        seat->awaited[seat->awaited_count++] = slot << 3 | type;
        seat->limit = 0;
    }
}

__attribute__((used)) static void trace_values(struct probe_registers *registers)
{
    struct probe_frame *frame = &registers->frame;
    uint64_t operand = frame->operand;
    frame->operand = probe_frame_body(frame);
    struct wire_seat *seat = seat_find();
    const struct wire_desk *desk = probe_session->desk;
    if (!seat || !desk || seat->is_timing)
        return;

    const struct value_types *types = &desk->settings.values[(operand >> PROBE_ID_BITS) % MAX_VALUE_LISTS];
    uint64_t slot = (uint64_t)&frame->return_address;
    struct batch batch;
    batch.count = 0;
    add(&batch, divert(seat, frame), call_word(slot, operand % MAX_PROBES));
    for (size_t i = 0; i < MAX_VALUE_ARGUMENTS; i++)
        add_value(&batch, types->arguments[i], registers->arguments[i]);
    if (types->result && batch.kinds[0] != CALL_RECORD_UNTIMED)
        await_result(seat, slot, types->result);
    write_batch(seat, &batch);
}
ARCH_DEFINE_ROUTINE(probe_trace_values, trace_values);

__attribute__((noinline)) static void return_with_value(struct wire_seat *seat, uint64_t slot, uint64_t result)
{
    struct batch batch;
    batch.count = 0;
    add(&batch, CALL_RECORD_RETURN, call_word(slot, 0));
    add_value(&batch, take_awaited(seat, slot), result);
    write_batch(seat, &batch);
}

__attribute__((used)) static void return_slowly(const struct probe_registers *registers)
{
    const struct probe_frame *frame = (const struct probe_frame *)registers->frame.operand;
    uint64_t slot = (uint64_t)&frame->return_address;
    struct wire_seat *seat = seat_find();
    if (!seat)
        return;
    arch_local_add(&seat->open_stubs, -1);
    if (seat->pending_count)
        hooks_return(seat, slot, frame->operand);
    if (seat->is_timing)
        timers_return(seat, slot);
    else if (!seat->traces_calls)
        return;
    else if (seat->awaited_count)
        return_with_value(seat, slot, frame->operand);
    else
        write_one(seat, CALL_RECORD_RETURN, call_word(slot, 0));
}
ARCH_DEFINE_ROUTINE(probe_return_slowly, return_slowly);

ARCH_LEAN_ROUTINE void probe_return(void)
{
    struct wire_seat *seat = seat_cached();
    if (unlikely(!seat || seat->head >= seat->limit)) {
        ARCH_CALL_ROUTINE(probe_return_slowly, ARCH_OWN_PROBE_FRAME());
        return;
    }
    uint64_t stamp = arch_ticks();
    arch_local_add(&seat->open_stubs, -1);
    put(seat, arch_local_fetch_add(&seat->head, 1), CALL_RECORD_RETURN,
        call_word((uint64_t)&ARCH_OWN_PROBE_FRAME()->return_address, 0), stamp);
}

void calls_note_unwound(void)
{
    struct wire_seat *seat = seat_find();
    if (!seat)
        return;
    uint64_t slot = hooks_unwind(seat);
    arch_local_add(&seat->open_stubs, -1);
    if (seat->is_timing)
        timers_unwind(seat);
    else if (seat->traces_calls && slot)
        write_one(seat, CALL_RECORD_ESCAPE, call_word(slot + ARCH_WORD_SIZE, 0));
    else if (seat->traces_calls)
        write_one(seat, CALL_RECORD_UNWOUND, 0);
}

/* A jump downwards leaves a stack. If that is the one for signals, its calls are over. */
static void leave_signal_stack(struct wire_seat *seat, uint64_t stack_pointer)
{
    stack_t stack = {0};
    if (stack_pointer > (uint64_t)&stack || agent_is_retired || SYSCALL(sigaltstack, 0, (long)&stack) != 0 ||
        !(stack.ss_flags & SS_ONSTACK))
        return;
    uint64_t top = (uint64_t)stack.ss_sp + stack.ss_size;
    uint64_t slots = MIN((top - (uint64_t)&stack) / ARCH_WORD_SIZE, MAX_PROBES - 1);
    write_one(seat, CALL_RECORD_ESCAPE, call_word(top, (uint32_t)slots));
}

/* 0 if the two are not on one stack, as when a coroutine is suspended. */
static int64_t count_stubs_between(const uint64_t *low, const uint64_t *high)
{
    int64_t count = 0;
    for (const uint64_t *word = low; word < high && (uint64_t)high - (uint64_t)low < 8 * MIB; word++) {
        if ((uint64_t)word % ARCH_PAGE_SIZE == 0 && (agent_is_retired || !kernel_can_read((uint64_t)word)))
            return 0;
        count += is_in_stub(*word);
    }
    return count;
}

void calls_note_escape(uint64_t stack_pointer)
{
    struct wire_seat *seat = seat_find();
    if (!seat)
        return;
    int64_t open = seat->open_stubs - seat->escaped_stubs;
    if (open > 0) {
        int64_t left = count_stubs_between(__builtin_dwarf_cfa(), (const uint64_t *)stack_pointer);
        seat->escaped_stubs += MIN(left, open);
    }
    hooks_escape(seat, stack_pointer);
    if (seat->is_timing) {
        timers_escape(seat, stack_pointer);
    } else if (seat->traces_calls) {
        leave_signal_stack(seat, stack_pointer);
        write_one(seat, CALL_RECORD_ESCAPE, call_word(stack_pointer, 0));
    }
}

/* glibc jumps there as soon as the unwinder comes to that stack pointer, so the stub of a call that the handler's own
 * function has made never hears of it. */
void calls_note_cleanup(uint64_t stack_pointer)
{
    struct wire_seat *seat = seat_find();
    uint64_t slot = stack_pointer - ARCH_WORD_SIZE;
    if (!seat || !kernel_can_read(slot) || !is_in_stub(*(const uint64_t *)slot))
        return;
    seat->escaped_stubs++;
    hooks_escape(seat, stack_pointer);
}

void calls_probe_replaced(enum replaced_function function, uint32_t probe)
{
    if (function < REPLACED_FUNCTIONS && probe < MAX_PROBES)
        replaced_probes_plus_one[function] = probe + 1;
}

/* To a later recorder, the ID would mean something else. */
void calls_count_replaced(enum replaced_function function)
{
    struct wire_seat *seat = replaced_probes_plus_one[function] && hub_wants_probes() ? seat_find() : NULL;
    if (seat)
        arch_local_add(&seat->counts[replaced_probes_plus_one[function] - 1], 1);
}
