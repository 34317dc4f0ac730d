/* At -Os, same and nothing are 4 and 1 bytes long with no padding, and get_total opens with a RIP-relative load.
   Answer: same is entered 3000 times, nothing 1000, get_total 2000, and the untouched neighbours still work. */
#include <stdio.h>

#include "burn.h"

unsigned long total = 5;

__attribute__((noipa)) unsigned long same(unsigned long x)
{
    return x;
}
__attribute__((noipa)) unsigned long flip(unsigned long x)
{
    return ~x;
}
__attribute__((noipa)) void nothing(void)
{
}
__attribute__((noipa)) unsigned long twice(unsigned long x)
{
    return x + x;
}
__attribute__((noipa)) unsigned long get_total(void)
{
    return total;
}

int main(void)
{
    for (int i = 0; i < 1000; i++) {
        unsigned long x = same(get_total());
        nothing();
        x = same(flip(x)) ^ same(twice(x));
        total = burn(x, 200000) + get_total();
    }
    printf("%016lx\n", total);
    return 0;
}
