/* The time is in main > outer > inner > spin. Tests build it in many ways. */
#include "spin.h"

KEEP static void inner(void)
{
    spin(300);
}

KEEP static void outer(void)
{
    inner();
}

KEEP int main(void)
{
    outer();
    return 0;
}
