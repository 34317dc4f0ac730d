/* The time is in main > work > stir > mix, of which the last two are inlined. Built with work.c. */
#include <stdio.h>
#include <stdlib.h>

#include "mix.h"

int main(int count, char **words)
{
    unsigned long value = mix((unsigned long)count);
    if (count > 9)
        abort();
    printf("%lu\n", work(value, strtoul(words[1], NULL, 10)));
    return 0;
}
