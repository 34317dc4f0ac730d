/* Re-executes itself three times with an empty environment; only the later images do real work.
   Answer: the time is in main > later_stage > step > burn; step is entered 10 + 3 * 330 times. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

__attribute__((noipa)) unsigned long step(unsigned long x)
{
    return burn(x, 200000) ^ x;
}

__attribute__((noipa)) unsigned long later_stage(unsigned long x)
{
    for (int i = 0; i < 330; i++)
        x = step(x);
    return x;
}

int main(int argc, char **argv)
{
    int stage = argc > 1 ? argv[1][0] - '0' : 0;
    if (stage == 0) {
        for (int i = 0; i < 10; i++)
            step(i);
    } else {
        printf("stage %d: %016lx, PATH %s\n", stage, later_stage(stage), getenv("PATH") ? "set" : "unset");
    }
    if (stage == 3)
        return 7;
    char next[] = {(char)('1' + stage), 0};
    fflush(stdout);
    execve(argv[0], (char *[]){argv[0], next, NULL}, (char *[]){NULL});
    return 1;
}
