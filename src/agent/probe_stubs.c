/* The pool of return stubs, and how the program's own unwinders come to know it. The loader has not loaded it, and
 * unwinders differ in how frames are registered with them; but all of them ask the loader, in one of two ways. */
#include <errno.h>
#include <link.h>
#include <unwind.h>

#include "agent/probe.h"

enum { MAX_TRIES = 64 };

/* The first page of the pool's mapping. */
struct pool_object {
    _Alignas(ARCH_PAGE_SIZE) Elf64_Phdr segments[2];
    _Alignas(16) uint8_t frames[POOL_FRAMES_SIZE];
};

/* The start of glibc's struct dl_find_object, which older headers lack. */
struct found_object {
    uint64_t flags;
    const void *start;
    const void *end;
    const void *link_map;
    const void *frames;
};

static const struct pool_object *pool_object(void)
{
    return (const struct pool_object *)agent_probes.pool.code - 1;
}

static _Unwind_Reason_Code personality(int version, _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_SEARCH_PHASE)
        agent_probes.stubs_awaiting_cleanup++;
    else
        calls_note_unwound();
    if (actions == _UA_CLEANUP_PHASE)
        agent_probes.stubs_awaiting_cleanup--;
    return _URC_CONTINUE_UNWIND;
}

long stubs_make(uint64_t count)
{
    if (agent_probes.pool.count)
        return 0;
    size_t code_size =
        (sizeof(struct pool_object) + stub_address(0, count) + ARCH_PAGE_SIZE - 1) & -(size_t)ARCH_PAGE_SIZE;
    size_t size = code_size + count * sizeof(struct stub_data);
    struct pool_object *object = kernel_allocate(size);
    if (!object)
        return -ENOMEM;
    struct stub_pool pool = {(uint64_t)(object + 1), (uint64_t)object + code_size, count};
    stub_pool_write((uint8_t *)(object + 1), count, pool.data, (uint64_t)probe_return);
    stub_pool_describe(object->frames, pool.code, count, pool.data, (uint64_t)personality);
    object->segments[0] = (Elf64_Phdr){PT_LOAD, PF_R | PF_X, .p_filesz = code_size, .p_memsz = code_size};
    object->segments[1] = (Elf64_Phdr){PT_GNU_EH_FRAME, PF_R, .p_vaddr = offsetof(struct pool_object, frames),
                                       .p_filesz = POOL_FRAMES_SIZE, .p_memsz = POOL_FRAMES_SIZE};
    long result = SYSCALL(mprotect, (long)object, (long)code_size, PROT_READ | PROT_EXEC);
    if (result != 0) {
        kernel_unmap(object, size);
        return result;
    }
    agent_probes.pool.code = pool.code;
    agent_probes.pool.data = pool.data;
    atomic_thread_fence(memory_order_release);
    agent_probes.pool.count = count;
    if (probe_session->desk)
        probe_session->desk->pool = pool;
    return 0;
}

void stubs_publish(struct wire_desk *desk)
{
    desk->pool = agent_probes.pool;
    const struct stub_data *data = (const struct stub_data *)agent_probes.pool.data;
    for (uint64_t i = 0; i < agent_probes.pool.count; i++)
        if (data[i].return_address)
            desk_publish_stub(desk, i, data[i].return_address);
}

uint64_t stub_find(uint64_t return_address, uint64_t body)
{
    const struct stub_pool *pool = &agent_probes.pool;
    uint64_t hash = stub_hash(return_address, body);
    for (uint64_t i = 0; pool->count && return_address && i < MAX_TRIES; i++) {
        uint64_t index = (hash + i) & (pool->count - 1);
        struct stub_data *data = (struct stub_data *)pool->data + index;
        uint64_t unused = 0;
        if (data->body == 0 && atomic_compare_exchange_strong(&data->body, &unused, body)) {
            struct wire_desk *desk = probe_session->desk;
            if (desk)
                desk_publish_stub(desk, index, return_address);
            data->return_address = return_address;
        }
        if (stub_serves(index, return_address, body))
            return stub_address(pool->code, index);
    }
    return 0;
}

int probe_find_object(uint64_t address, void *result, int (*original)(uint64_t, void *))
{
    agent_probes.unwinder_visits++;
    if (!is_in_stub(address))
        return original(address, result);
    const struct pool_object *object = pool_object();
    *(struct found_object *)result =
        (struct found_object){0, object, (const void *)agent_probes.pool.data, NULL, object->frames};
    return 0;
}

int probe_iterate_objects(void *callback, void *data, int (*original)(void *, void *))
{
    agent_probes.unwinder_visits++;
    int result = original(callback, data);
    if (result != 0 || !agent_probes.pool.count)
        return result;
    const struct pool_object *object = pool_object();
    struct dl_phdr_info info = {(uint64_t)object, "[sonde]", object->segments, COUNT_OF(object->segments)};
    /* With this size, callers do not look for the loader's counts of changes, and so keep their caches out of it. */
    return ((int (*)(struct dl_phdr_info *, size_t, void *))callback)(&info, offsetof(struct dl_phdr_info, dlpi_adds),
                                                                      data);
}
