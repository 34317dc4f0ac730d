/* The locks that a thread holds, their release, and the order in which it takes them. */
#include "agent/lock.h"
#include "agent/stack.h"

struct lock_cell lock_cells[1 << LOCK_CELL_BITS];
_Atomic uint32_t lock_epoch;
static _Atomic uint32_t last_tag;

int lock_succeed(void)
{
    return 0;
}

static enum lock_library find_library(const struct wire_seat *seat)
{
    uint64_t word = seat->thread_base + GLIBC_TID_OFFSET;
    bool is_there = word == (uint64_t)seat->tid_in_libc || kernel_can_read(word);
    return is_there && *(const int32_t *)word == seat->tid ? LOCK_LIBRARY_GLIBC : LOCK_LIBRARY_OTHER;
}

struct wire_seat *lock_begin(struct probe_registers *registers, struct lock_use *use)
{
    *use = (struct lock_use){registers->arguments[0], behind_stub(registers->frame.return_address)};
    struct wire_seat *seat = hook_begin(registers, &use->flags);
    if (!seat || !use->address || (seat->pending_count && hook_is_within(seat, registers, lock_on_return)))
        return NULL;
    if (seat->locks.library == LOCK_LIBRARY_UNSEEN)
        seat->locks.library = find_library(seat);
    return seat;
}

bool lock_looks_busy(const struct wire_seat *seat, const struct lock_use *use)
{
    return lock_is_of_glibc(seat) ? glibc_looks_busy(use->address, use->flags)
                                  : musl_looks_busy(use->address, use->flags);
}

struct lock_use *lock_find_held(struct wire_seat *seat, uint64_t address)
{
    for (uint32_t i = MIN(seat->locks.held_count, MAX_HELD_LOCKS); i-- > 0;)
        if (seat->locks.held[i].address == address)
            return &seat->locks.held[i];
    return NULL;
}

static void remove_held(struct lock_seat *locks, volatile struct lock_use *hold)
{
    for (; hold + 1 < locks->held + MIN(locks->held_count, MAX_HELD_LOCKS); hold++)
        *hold = hold[1];
    locks->held_count--;
}

void lock_add_held(struct wire_seat *seat, struct lock_use use)
{
    if (seat->locks.held_count >= MAX_HELD_LOCKS)
        remove_held(&seat->locks, seat->locks.held);
    lock_push_held(&seat->locks, use);
}

void lock_give_tag(const struct wire_seat *seat, struct lock_use *use)
{
    _Atomic uint32_t *word = lock_is_of_glibc(seat) ? glibc_tag_word(use->address, lock_use_kind(use)) : NULL;
    uint32_t none = 0;
    if (!word)
        lock_cell(use->address)->is_told = true;
    else if (!*word)
        atomic_compare_exchange_strong(word, &none, ++last_tag);
    use->tag = word ? *word : 0;
}

void lock_release(struct wire_seat *seat, uint64_t address, enum lock_kind kind)
{
    struct lock_use *hold = lock_find_held(seat, address);
    struct lock_use use = hold ? *hold : (struct lock_use){address, .flags = kind};
    if (hold)
        remove_held(&seat->locks, hold);
    bool is_awaited = lock_cell(address)->waiters;
    if (!(use.flags & LOCK_IS_NESTED) && (is_awaited || use.flags & (LOCK_HAS_STACK | LOCK_IS_WATCHED))) {
        use.caller = behind_stub(use.caller);
        hook_write(seat, LOCK_EVENT_RELEASE, &use, sizeof use, NULL);
    }
}

__attribute__((used)) static void unlock_slowly(const struct probe_registers *registers)
{
    struct wire_seat *seat = seat_cached();
    if (seat || (seat = seat_find()))
        lock_release(seat, registers->frame.operand >> 4, registers->frame.operand & LOCK_KIND_MASK);
}
ARCH_DEFINE_ROUTINE(probe_unlock_slowly, unlock_slowly);

ARCH_LEAN_ROUTINE void probe_unlock(uint64_t address)
{
    volatile struct probe_frame *frame = ARCH_OWN_PROBE_FRAME();
    struct wire_seat *seat = seat_cached();
    uint32_t top = likely(seat) ? seat->locks.held_count - 1 : MAX_HELD_LOCKS;
    if (unlikely(top >= MAX_HELD_LOCKS || seat->locks.held[top].address != address || lock_cell(address)->waiters ||
                 seat->locks.held[top].flags & (LOCK_HAS_STACK | LOCK_IS_WATCHED))) {
        ARCH_CALL_ROUTINE(probe_unlock_slowly, address << 4 | frame->operand);
    } else {
        seat->locks.held_count = top;
        if (likely(seat->locks.held[top].flags & LOCK_IS_TAKEN && frame->operand == LOCK_MUTEX &&
                   !probe_frame_has_next_prelude(frame) && glibc_let_go((struct glibc_mutex *)address))) {
            frame->operand = (uint64_t)lock_succeed;
            return;
        }
    }
    frame->operand = probe_frame_body(frame);
}

/* Another thread may have unlocked it, which a plain mutex allows, and then even have freed it. */
static bool is_still_held(const struct wire_seat *seat, const struct lock_use *hold)
{
    enum lock_kind kind = lock_use_kind(hold);
    if (!lock_is_of_glibc(seat) || kind == LOCK_SPINLOCK)
        return true;
    if (!kernel_can_read(hold->address + offsetof(struct glibc_mutex, owner)))
        return false;
    const struct glibc_mutex *mutex = (const struct glibc_mutex *)hold->address;
    if (kind == LOCK_RWLOCK)
        return glibc_looks_busy(hold->address, LOCK_RWLOCK);
    return mutex->owner == seat->tid || (mutex->word & OWNER_MASK) == (uint32_t)seat->tid;
}

static void review_held(struct wire_seat *seat)
{
    for (uint32_t i = MIN(seat->locks.held_count, MAX_HELD_LOCKS); i-- > 0;) {
        struct lock_use *hold = &seat->locks.held[i];
        hold->caller = behind_stub(hold->caller);
        if (is_still_held(seat, hold))
            lock_give_tag(seat, hold);
        else
            remove_held(&seat->locks, hold);
    }
}

void lock_write_with_held(struct wire_seat *seat, enum lock_event_kind kind, const struct lock_use *use,
                          const struct call_place *place)
{
    volatile struct lock_use uses[1 + MAX_HELD_LOCKS];
    uint32_t count = MIN(seat->locks.held_count, MAX_HELD_LOCKS);
    uses[0] = *use;
    for (uint32_t i = 0; i < count; i++)
        uses[1 + i] = seat->locks.held[i];
    hook_write(seat, kind, (const void *)uses, (1 + count) * sizeof *use, place);
}

static void note_order(struct wire_seat *seat, const struct lock_use *use)
{
    uint64_t key = lock_order_key(seat, use);
    uint32_t *place = lock_order_place(seat, key);
    place[1] = place[0];
    place[0] = (uint32_t)(key >> 16);
    if (++seat->locks.order_count == MAX_LOCK_ORDERS)
        hook_write(seat, LOCK_EVENT_NO_ORDERS, NULL, 0, NULL);
}

void lock_write_ask(struct wire_seat *seat, struct lock_use *use, const struct call_place *place)
{
    lock_give_tag(seat, use);
    if (!lock_kind_has_holder(lock_use_kind(use)) || !lock_order_is_new(seat, use)) {
        hook_write(seat, LOCK_EVENT_ASK, use, sizeof *use, place);
        return;
    }
    review_held(seat);
    note_order(seat, use);
    struct lock_use ordered = *use;
    ordered.flags |= LOCK_IS_ORDERED;
    lock_write_with_held(seat, LOCK_EVENT_ASK, &ordered, place);
}
