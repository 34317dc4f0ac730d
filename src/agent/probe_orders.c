/* Puts probes in place as the recorder says. No thread can be running the code that is patched, which has only just
 * been loaded. The recorder's own writes would need the right to ptrace. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/hub.h"
#include "agent/stack.h"

/* Another thread may map something where the recorder saw a gap. */
enum { MAX_ATTEMPTS = 4 };

static long replace_region(uint64_t old, uint64_t new)
{
    for (uint64_t *region = agent_probes.regions; region < agent_probes.regions + MAX_REGIONS; region++) {
        if (*region == old) {
            *region = new;
            return 0;
        }
    }
    return -ENOSPC;
}

static long map_code(struct order order)
{
    long address = SYSCALL(mmap, (long)order.address, order.size, PROT_READ | PROT_EXEC,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
    if (syscall_failed(address) || (uint64_t)address == order.address)
        return MIN(address, 0);
    /* Before Linux 4.17, the address was only a hint. */
    kernel_unmap((void *)address, order.size);
    return -EEXIST;
}

long probes_obey(struct order order)
{
    switch (order.kind) {
    case ORDER_MAP:
        return map_code(order);
    case ORDER_UNMAP:
        replace_region(order.address, 0);
        return SYSCALL(munmap, (long)order.address, order.size);
    case ORDER_LIST_REGION:
        return replace_region(0, order.address);
    case ORDER_CATCH_TRAPS:
        traps_catch();
        return 0;
    case ORDER_MAKE_STUBS:
        return stubs_make(order.size);
    case ORDER_OPEN_DESK:
        return probes_open(false);
    case ORDER_ADD_MODULE:
        return modules_add(&agent_probes.module);
    case ORDER_DROP_MODULES:
        modules_drop(order.address);
        return 0;
    case ORDER_COUNT_REPLACED:
        calls_probe_replaced((enum replaced_function)order.address, order.size);
        return 0;
    case ORDER_NAME_LAYOUT:
        agent_probes.layout = order.address;
        return 0;
    default:
        return -EINVAL;
    }
}

static long write_code(long memory_fd, const struct order *order)
{
    if (SYSCALL(pwrite64, memory_fd, (long)(order + 1), order->size, (long)order->address) == order->size)
        return 0;
    long start = (long)order->address & -(long)ARCH_PAGE_SIZE;
    long length = (long)(order->address + order->size) - start;
    long result = SYSCALL(mprotect, start, length, PROT_READ | PROT_WRITE | PROT_EXEC);
    if (result != 0)
        return result;
    __builtin_memcpy((void *)order->address, order + 1, order->size);
    return SYSCALL(mprotect, start, length, PROT_READ | PROT_EXEC);
}

static long obey_all(const struct order *orders)
{
    long memory_fd = SYSCALL(openat, AT_FDCWD, (long)"/proc/self/mem", O_WRONLY | O_CLOEXEC);
    long result = 0;
    for (const struct order *order = orders; order->kind != ORDER_END && result == 0;) {
        if (order->kind == ORDER_ADD_MODULE)
            agent_probes.module = *(const struct wire_module *)(order + 1);
        result = order->kind == ORDER_WRITE ? write_code(memory_fd, order) : probes_obey(*order);
        order = (const struct order *)((const uint64_t *)(order + 1) +
                                       (order_has_bytes(*order) ? (order->size + 7) / 8 : 0));
    }
    if (memory_fd >= 0)
        SYSCALL(close, memory_fd);
    return result;
}

/* The recorder reads the state from the file, writes the orders over it, and last of all a word that says so. */
static long fetch_and_obey(long fd)
{
    probes_offer_state(CALL_OBJECTS, (int)fd);
    long size = SYSCALL(lseek, fd, 0, SEEK_END);
    uint64_t magic = 0;
    if (SYSCALL(pread64, fd, (long)&magic, sizeof magic) != sizeof magic || magic != WIRE_MAGIC)
        return 0;
    long file = SYSCALL(mmap, 0, size, PROT_READ, MAP_PRIVATE, fd);
    if (syscall_failed(file))
        return file;
    long result = obey_all((const struct order *)(file + (long)sizeof magic));
    SYSCALL(munmap, file, size);
    return result;
}

void probes_update(void)
{
    desk_note_hindrance();
    if (!hub_is_live() && probe_session->desk)
        probe_session->desk->has_new_objects = true;
    for (int attempt = 0; attempt < MAX_ATTEMPTS && hub_wants_probes() && !agent_is_retired; attempt++) {
        long fd = SYSCALL(memfd_create, (long)WIRE_MEMFD_NAME, MFD_CLOEXEC);
        if (fd < 0)
            return;
        agent_probes.failure = (uint64_t)-fetch_and_obey(fd);
        agent_probes.fetches++;
        SYSCALL(close, fd);
        if (!agent_probes.failure)
            return;
    }
}
