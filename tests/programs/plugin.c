/* A library whose `run` spends its time in a function that -DWORK=name names. */
#include "spin.h"

#ifndef WORK
#define WORK work
#endif

KEEP static void WORK(double ms)
{
    spin(ms);
}

KEEP void run(double ms)
{
    WORK(ms);
}
