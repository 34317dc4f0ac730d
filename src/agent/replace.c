#include "agent/replace.h"

#include <fcntl.h>

#include "agent/kernel.h"
#include "arch/host.h"
#include "base/macros.h"

static bool has_room(const struct replacement *replacement)
{
    return replacement->function.size >= ARCH_FAR_JUMP_SIZE;
}

/* For where a policy forbids writable code. */
static void replace_through_proc(const struct replacement *replacements, size_t count)
{
    long fd = SYSCALL(openat, AT_FDCWD, (long)"/proc/self/mem", O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    for (size_t i = 0; i < count; i++) {
        uint8_t jump[ARCH_FAR_JUMP_SIZE];
        arch_encode_far_jump(jump, replacements[i].target);
        if (has_room(&replacements[i]))
            SYSCALL(pwrite64, fd, (long)jump, sizeof jump, (long)replacements[i].function.address);
    }
    SYSCALL(close, fd);
}

void replace_functions(const struct replacement *replacements, size_t count)
{
    long start = INTPTR_MAX;
    long end = 0;
    for (size_t i = 0; i < count; i++) {
        if (!has_room(&replacements[i]))
            continue;
        long address = (long)replacements[i].function.address;
        start = MIN(start, address - address % ARCH_PAGE_SIZE);
        end = MAX(end, address + ARCH_FAR_JUMP_SIZE);
    }
    if (SYSCALL(mprotect, start, end - start, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
        replace_through_proc(replacements, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        if (has_room(&replacements[i]))
            arch_encode_far_jump(replacements[i].function.address, replacements[i].target);
    SYSCALL(mprotect, start, end - start, PROT_READ | PROT_EXEC);
}
