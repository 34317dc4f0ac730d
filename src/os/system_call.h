/* The system call that another thread is blocked in. Reading it neither stops nor wakes the thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { SYSTEM_CALL_NONE = -1 };

struct system_call {
    int64_t number; /* SYSTEM_CALL_NONE if the thread entered the kernel by a fault or an interrupt */
    uint64_t arguments[6];
    uint64_t stack_pointer; /* 0 for a thread that has no user side */
    uint64_t pc;
};

/* A descriptor for system_call_read, or -1 with errno set. */
int system_call_open(pid_t tid);
/* Returns false with errno set; EAGAIN means that the thread is not blocked. */
bool system_call_read(int fd, struct system_call *call);
/* NULL if the number is not known. */
const char *system_call_name(int64_t number, bool is_32_bit);
