#include "unit.h"

#include "record/lock_order.h"

enum { LOCKS = 6, THREADS = 3, MAX_STEPS = 7 };

static bool keeps_out(const struct lock_order *order, const struct order_step *holder, struct order_hold wanted)
{
    for (uint32_t i = 0; i < holder->hold_count; i++) {
        const struct order_hold *hold = &order->holds.items[holder->first_hold + i];
        if (hold->lock == wanted.lock && !(hold->is_shared && wanted.is_shared))
            return true;
    }
    return false;
}

/* Whether all of the steps can be under way at once, and each then waits for the next. */
static bool is_deadlock(const struct lock_order *order, const uint32_t *steps, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct order_step *step = &order->steps.items[steps[i]];
        if (!keeps_out(order, &order->steps.items[steps[(i + 1) % count]], step->wanted))
            return false;
        for (size_t j = 0; j < i; j++) {
            const struct order_step *other = &order->steps.items[steps[j]];
            for (uint32_t hold = 0; hold < step->hold_count; hold++)
                if (other->thread == step->thread ||
                    keeps_out(order, other, order->holds.items[step->first_hold + hold]))
                    return false;
        }
    }
    return true;
}

static bool has_deadlock(const struct lock_order *order)
{
    uint32_t count = (uint32_t)order->steps.count;
    for (uint32_t i = 0; i < count * count * count; i++) {
        const uint32_t steps[THREADS] = {i % count, i / count % count, i / count / count};
        if (is_deadlock(order, steps, 2) || is_deadlock(order, steps, THREADS))
            return true;
    }
    return false;
}

static void check_cycle(void *context, const struct lock_order *order, const uint32_t *steps, size_t count)
{
    assert_true(is_deadlock(order, steps, count));
    ++*(size_t *)context;
}

static struct order_hold random_hold(uint64_t *seed, uint32_t lock, uint32_t stack)
{
    return (struct order_hold){lock % LOCKS, stack, next_random(seed) % 4 == 0};
}

static void cycles_are_found_just_where_trying_all_finds_one(void **state)
{
    uint64_t seed = 5;
    size_t with_cycles = 0;
    for (int round = 0; round < 5000; round++) {
        SCOPED(lock_order_deinit) struct lock_order order = {0};
        size_t found = 0;
        for (uint32_t i = 0; i < MAX_STEPS; i++) {
            uint32_t first = next_random(&seed) % LOCKS;
            struct order_hold holds[] = {random_hold(&seed, first, i),
                                         random_hold(&seed, first + 1 + next_random(&seed) % (LOCKS - 1), i)};
            struct order_step step = {i, next_random(&seed) % THREADS, .hold_count = 1 + next_random(&seed) % 2};
            step.wanted = random_hold(&seed, (uint32_t)next_random(&seed), i);
            lock_order_add(&order, step, holds);
            if (round % 2 || i + 1 == MAX_STEPS)
                lock_order_search(&order, UINT64_MAX, (struct order_listener){&found, check_cycle});
        }
        assert_int_equal(found != 0, has_deadlock(&order));
        with_cycles += found != 0;
    }
    assert_in_range(with_cycles, 500, 4500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(cycles_are_found_just_where_trying_all_finds_one)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
