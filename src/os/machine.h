/* Facts about the machine. */
#pragma once

#include "util/buffer.h"

typedef VEC(int) cpu_list;

/* The online CPUs; never empty. */
void machine_list_cpus(cpu_list *cpus);
/* To be freed; "" if it is not known. */
char *machine_cpu_model(void);
/* The length of the kernel's timer tick. */
uint64_t machine_tick(void);
/* How far this time namespace's CLOCK_MONOTONIC is ahead of the kernel's, in two's complement. */
uint64_t machine_clock_offset(void);
