/* Every fourth statement fails and longjmps out of three frames back to main.
   Answer: 500 errors; statement and expression are entered 2000 times, fail 500. */
#include <setjmp.h>
#include <stdio.h>

#include "burn.h"

static jmp_buf recover;
static unsigned long state = 1;

__attribute__((noipa)) void fail(int code)
{
    longjmp(recover, code);
}

__attribute__((noipa)) unsigned long expression(int line)
{
    state = burn(state, 100000);
    if (line % 4 == 3)
        fail(1);
    return state >> 9;
}

__attribute__((noipa)) void statement(int line)
{
    unsigned long value = expression(line);
    state ^= value;
}

int main(void)
{
    static int line;
    static int errors;
    if (setjmp(recover))
        errors++;
    while (line < 2000)
        statement(line++);
    printf("%016lx, errors %d\n", state, errors);
    return 0;
}
