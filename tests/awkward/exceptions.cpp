// Every third request throws through two frames with destructors and is caught in main.
// Answer: 1000 caught, 6000 guards released; dispatch and validate are entered 3000 times, commit 2000.
#include <cstdio>
#include <stdexcept>

#include "burn.h"

static int released;

struct guard {
    ~guard()
    {
        released++;
    }
};

__attribute__((noipa)) unsigned long validate(int id, unsigned long x)
{
    guard held;
    x = burn(x, 65000);
    if (id % 3 == 0)
        throw std::runtime_error("rejected");
    return x;
}

__attribute__((noipa)) unsigned long commit(unsigned long x)
{
    return x * 1000003 + released;
}

__attribute__((noipa)) unsigned long dispatch(int id, unsigned long x)
{
    guard held;
    return commit(validate(id, x));
}

int main()
{
    unsigned long x = 1;
    int caught = 0;
    for (int id = 0; id < 3000; id++) {
        try {
            x = dispatch(id, x);
        } catch (const std::exception &) {
            caught++;
        }
    }
    std::printf("%016lx, caught %d, released %d\n", x, caught, released);
}
