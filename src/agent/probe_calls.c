/* Counts and traces calls. Each routine deals with the usual case by itself, and leaves the rest to a slower one.
 *
 * A signal handler may come between any two instructions and make calls of its own. So a record's place is claimed in
 * one step, and the record is sealed in another. */
#include "agent/agent.h"
#include "agent/hook.h"

/* The ring keeps this many records free: for values, and for handlers that come after the check for room. */
enum { RING_SLACK = 2048, TEXT_RECORDS = (MAX_VALUE_TEXT + 1) / sizeof(uint64_t) };
enum { MAX_RECORDS_OF_CALL = 1 + MAX_VALUE_ARGUMENTS * TEXT_RECORDS };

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
        kernel_nap();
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

/* Forgets the results that were awaited in slots up to this one, and returns the type of the one in it. */
static enum value_type take_awaited(struct wire_seat *seat, uint64_t slot)
{
    enum value_type type = VALUE_NONE;
    for (uint32_t count = MIN(seat->awaited_count, MAX_AWAITED); count && seat->awaited[count - 1] >> 3 <= slot;) {
        type = seat->awaited[--count] >> 3 == slot ? seat->awaited[count] & 7 : type;
        seat->awaited_count = count;
    }
    return type;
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
    struct wire_seat *seat = seat_cached();
    if (!seat && !(seat = seat_find()))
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

void calls_note_escape(uint64_t stack_pointer)
{
    struct wire_seat *seat = seat_find();
    if (!seat)
        return;
    hooks_escape(seat, stack_pointer);
    if (seat->is_timing)
        timers_escape(seat, stack_pointer);
    else if (seat->traces_calls && seat->open_stubs > 0)
        write_one(seat, CALL_RECORD_ESCAPE, call_word(stack_pointer, 0));
}
