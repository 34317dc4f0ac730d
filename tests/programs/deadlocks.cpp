/* Deadlocks that happen, deadlocks that could, and orders that only look like it. */
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <new>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

#include "spin.h"

namespace bank
{
std::mutex left, right, gate, forks[5];
std::shared_mutex ledger, journal;
} // namespace bank
using namespace bank;

static std::atomic<int> arrivals;
static int party = 1;

static void meet()
{
    for (arrivals++; arrivals < party;)
        usleep(100);
}

KEEP static void forward(std::mutex &first, std::mutex &second)
{
    std::lock_guard outer(first);
    meet();
    std::lock_guard inner(second);
}

KEEP static void backward(std::mutex &first, std::mutex &second)
{
    std::lock_guard outer(second);
    meet();
    std::lock_guard inner(first);
}

template <class Outer, class Inner> KEEP static void nest(std::shared_mutex &first, std::shared_mutex &second)
{
    Outer outer(first);
    meet();
    Inner inner(second);
}

using Read = std::shared_lock<std::shared_mutex>;
using Write = std::unique_lock<std::shared_mutex>;

template <class... Functions> static void in_turn(Functions... functions)
{
    (std::thread(functions).join(), ...);
}

template <class... Functions> static void at_once(Functions... functions)
{
    party = sizeof...(functions);
    std::thread threads[] = {std::thread(functions)...};
    for (auto &thread : threads)
        thread.join();
}

static void there()
{
    forward(left, right);
}

static void back()
{
    backward(left, right);
}

template <class Guard, class Lock> static auto under(Lock &lock, void (*function)())
{
    return [&lock, function] {
        Guard guard(lock);
        function();
    };
}

/* No call tells that the mutexes are new ones. */
static void reuse()
{
    alignas(std::mutex) static char room[2 * sizeof(std::mutex)];
    for (auto *function : {forward, backward}) {
        auto *first = new (room) std::mutex;
        auto *second = new (room + sizeof(std::mutex)) std::mutex;
        in_turn([=] { function(*first, *second); });
    }
}

static void wait_within()
{
    std::condition_variable condition;
    std::unique_lock outer(left);
    std::lock_guard inner(right);
    condition.wait_for(outer, std::chrono::milliseconds(1));
}

static void transfers(int seed)
{
    static std::mutex accounts[50];
    for (int i = 0; i < 50 * 50; i++)
        if (i / 50 != i % 50 && (seed || i / 50 < i % 50))
            forward(accounts[i / 50], accounts[i % 50]);
}

static bool hang(const std::string &way)
{
    if (way == "hang")
        at_once(there, back);
    else if (way == "hang-rwlocks")
        at_once([] { nest<Read, Write>(ledger, journal); }, [] { nest<Write, Write>(journal, ledger); });
    else if (way == "hang-self")
        forward(left, left);
    else if (way == "hang-upgrade")
        nest<Read, Write>(ledger, ledger);
    else if (way == "hang-join")
        under<std::lock_guard<std::mutex>>(right, [] { in_turn(there); })();
    else
        return false;
    return true;
}

int main(int argc, char **argv)
{
    std::string way = argv[argc - 1];
    using Guard = std::lock_guard<std::mutex>;
    std::puts("ready");
    std::fflush(stdout);
    if (hang(way))
        return 1;
    if (way == "inverted")
        in_turn(there, back);
    else if (way == "one-thread")
        in_turn([] { there(), back(); });
    else if (way == "gate")
        in_turn(under<Guard>(gate, there), under<Guard>(gate, back));
    else if (way == "half-gate")
        in_turn(under<Guard>(gate, there), under<Guard>(gate, back), back);
    else if (way == "read-gate")
        in_turn(under<Read>(ledger, there), under<Read>(ledger, back));
    else if (way == "try")
        in_turn([] { std::scoped_lock both(left, right); }, [] { std::scoped_lock both(right, left); }, there);
    else if (way == "readers")
        in_turn([] { nest<Read, Read>(ledger, journal); }, [] { nest<Read, Read>(journal, ledger); });
    else if (way == "writers")
        in_turn([] { nest<Read, Write>(ledger, journal); }, [] { nest<Read, Write>(journal, ledger); });
    else if (way == "reuse")
        reuse();
    else if (way == "condition")
        in_turn(wait_within, there);
    else if (way == "sorted" || way == "unsorted")
        in_turn([&] { transfers(way == "unsorted"); }, [] { transfers(0); });
    for (int i = 0; way == "philosophers" && i < 5; i++)
        in_turn([i] { forward(forks[i], forks[(i + 1) % 5]); });
    return 0;
}
