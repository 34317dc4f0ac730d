#include "os/system_call.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"

/* The build makes these lists from the kernel's headers. */
static const char *const NAMES_64[] = {
#include "system_calls_64.inc"
};
static const char *const NAMES_32[] = {
#include "system_calls_32.inc"
};

int system_call_open(pid_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/syscall", tid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool system_call_read(int fd, struct system_call *call)
{
    char text[256];
    ssize_t size = pread(fd, text, sizeof text - 1, 0);
    if (size < 0)
        return false;
    text[size] = '\0';

    char *at;
    *call = (struct system_call){.number = strtoll(text, &at, 10)};
    if (at == text) {
        errno = EAGAIN;
        return false;
    }
    for (size_t i = 0; call->number >= 0 && i < COUNT_OF(call->arguments); i++)
        call->arguments[i] = strtoull(at, &at, 16);
    call->stack_pointer = strtoull(at, &at, 16);
    call->pc = strtoull(at, &at, 16);
    call->number = MAX(call->number, SYSTEM_CALL_NONE);
    return true;
}

const char *system_call_name(int64_t number, bool is_32_bit)
{
    if ((uint64_t)number >= (is_32_bit ? COUNT_OF(NAMES_32) : COUNT_OF(NAMES_64)))
        return NULL;
    return is_32_bit ? NAMES_32[number] : NAMES_64[number];
}
