#include "agent/shared_memory.h"

#include <errno.h>
#include <unistd.h>

#include "agent/kernel.h"
#include "wire/protocol.h"

long shared_memory_open(void (*offer)(int fd), size_t size, size_t least_size, void **memory)
{
    long fd = SYSCALL(memfd_create, (long)WIRE_MEMFD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return fd;
    if (offer)
        offer((int)fd);
    bool was_taken = SYSCALL(lseek, fd, 0, SEEK_END) >= (long)least_size;
    long address = was_taken ? SYSCALL(mmap, 0, (long)size, PROT_READ | PROT_WRITE, MAP_SHARED, fd) : -ENOTCONN;
    SYSCALL(close, fd);
    if (syscall_failed(address))
        return address;
    /* What is reached from here inherits both. */
    SYSCALL(madvise, address, (long)size, MADV_DONTFORK);
    SYSCALL(madvise, address, (long)size, MADV_DONTDUMP);
    *memory = (void *)address;
    return 0;
}

void *shared_memory_reach(const void *mapped, size_t distance, size_t size)
{
    /* With an old size of 0, mremap makes a second mapping of the same file, which may reach further. */
    long address = SYSCALL(mremap, (long)mapped, 0, (long)(distance + size), MREMAP_MAYMOVE);
    if (syscall_failed(address))
        return NULL;
    SYSCALL(munmap, address, (long)distance);
    return (void *)(address + (long)distance);
}
