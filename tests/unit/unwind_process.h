/* Lets a test unwind its own process. */
#pragma once

#include <link.h>
#include <sys/auxv.h>

#include "decode/prologue.h"
#include "object/object.h"
#include "unit.h"
#include "unwind/walk.h"

enum { MAX_REGIONS = 64, MAX_FRAMES = 6000, CACHE_ENTRIES = 1024 };

struct process {
    struct code_region regions[MAX_REGIONS];
    struct object *objects[MAX_REGIONS];
    size_t count;
    void *cache_memory;
    struct unwinder unwinder;
};

static inline bool process_find_code(void *context, struct run_address address, struct code_region *region)
{
    const struct process *process = context;
    for (size_t i = 0; i < process->count; i++) {
        if (address.value >= process->regions[i].start && address.value < process->regions[i].end) {
            *region = process->regions[i];
            return true;
        }
    }
    return false;
}

static inline int process_add_object(struct dl_phdr_info *info, size_t size, void *context)
{
    struct process *process = context;
    for (size_t i = 0; i < info->dlpi_phnum && process->count < MAX_REGIONS; i++) {
        const Elf64_Phdr *segment = &info->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        struct object **object = &process->objects[process->count];
        if (info->dlpi_addr == getauxval(AT_SYSINFO_EHDR))
            assert_ok(object_open_vdso(object));
        else
            assert_ok(object_open(*info->dlpi_name ? info->dlpi_name : "/proc/self/exe", object));
        uint64_t start = info->dlpi_addr + segment->p_vaddr;
        process->regions[process->count++] =
            (struct code_region){start, start + segment->p_memsz, info->dlpi_addr, object_unwind_module(*object)};
    }
    return 0;
}

static inline void process_init(struct process *process)
{
    *process = (struct process){.cache_memory = xcalloc(1, rule_cache_size(CACHE_ENTRIES))};
    process->unwinder = (struct unwinder){rule_cache_init(process->cache_memory, CACHE_ENTRIES), process,
                                          process_find_code, prologue_frame_pointer_offset};
    dl_iterate_phdr(process_add_object, process);
}

static inline void process_deinit(struct process *process)
{
    for (size_t i = 0; i < process->count; i++)
        object_destroy(process->objects[i]);
    free(process->cache_memory);
}
