/* Puts counting probes into the test's own process. */
#pragma once

#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe/plan.h"

#define PAGE ((uint64_t)4096)
#define GIB (1024 * MIB)
/* The prelude is entered after its first byte, which is a trap. */
enum { PRELUDE_SIZE = 21, PRELUDE_ENTRY = 1 };

struct patcher {
    struct object *object;
    struct function_index *index;
    uint64_t bias;
    function_list functions;
    struct plan_options options;
    bool has_no_gaps;

    struct plan *plan;
    struct placement placement;
    uint64_t *counts; /* the trampolines follow them */
    size_t mapped_size;
    address_list island_pages;
};

static inline void require(bool condition, const char *what)
{
    if (!condition) {
        perror(what);
        abort();
    }
}

static inline void patcher_open(struct patcher *patcher, const char *path, uint64_t bias)
{
    *patcher = (struct patcher){.bias = bias};
    require(!object_open(path, &patcher->object), path);
    patcher->index = function_index_create(patcher->object, path);
}

static inline void *map_code_at(uint64_t address, size_t size)
{
    void *memory = mmap((void *)address, size, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/*     int3;  push %rax;  mov COUNT(%rip), %rax;  lea 1(%rax), %rax;  mov %rax, COUNT(%rip);  pop %rax */
static inline void write_counter(void *context, size_t request, uint64_t address, uint8_t *code)
{
    static const uint8_t prelude[PRELUDE_SIZE] = "\xcc\x50\x48\x8b\x05....\x48\x8d\x40\x01\x48\x89\x05....\x58";
    const struct patcher *patcher = context;
    memcpy(code, prelude, sizeof prelude);
    for (size_t end = 9; end < PRELUDE_SIZE; end += 11) {
        uint32_t distance = (uint32_t)((uint64_t)&patcher->counts[request] - (address + end));
        memcpy(code + end - sizeof distance, &distance, sizeof distance);
    }
}

static inline void write_no_prelude(void *context, size_t request, uint64_t address, uint8_t *code)
{
    memset(code, 0x90, PRELUDE_SIZE);
}

static inline size_t read_own_memory(void *context, uint64_t address, void *data, size_t size)
{
    memcpy(data, (const void *)address, size);
    return size;
}

typedef VEC(struct address_range) range_list;

/* The heap and the stack are left room to grow. */
static inline range_list list_gaps(void)
{
    range_list gaps = {0};
    FILE *maps = fopen("/proc/self/maps", "r");
    require(maps, "maps");
    uint64_t free_from = MIB;
    for (char line[4096]; fgets(line, sizeof line, maps);) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16) - (strstr(line, "[stack]") ? 64 * MIB : 0);
        if (start > free_from && start >> 47 == 0)
            vec_push(&gaps, (struct address_range){free_from, start});
        free_from = strtoull(rest + 1, NULL, 16) + (strstr(line, "[heap]") ? 64 * MIB : 0);
    }
    fclose(maps);
    return gaps;
}

static inline void patcher_map_trampolines(struct patcher *patcher, size_t counts_size)
{
    patcher->mapped_size = counts_size + plan_code_size(patcher->plan) + PAGE;
    uint64_t home = (patcher->bias + patcher->functions.items[0].address) & -PAGE;
    for (uint64_t distance = MIB; !patcher->counts && distance < GIB; distance += MIB) {
        if (home > distance + MIB)
            patcher->counts = map_code_at(home - distance, patcher->mapped_size);
        if (!patcher->counts)
            patcher->counts = map_code_at(home + distance, patcher->mapped_size);
    }
    require(patcher->counts, "room for trampolines");
}

static inline void patcher_map_islands(struct patcher *patcher)
{
    address_list *pages = &patcher->island_pages;
    vec_for(island, &patcher->placement.islands) {
        for (uint64_t page = island->address & -PAGE; page < island->address + ISLAND_SIZE; page += PAGE) {
            if (pages->count && page <= *vec_last(pages))
                continue;
            require(map_code_at(page, PAGE), "a page for an island");
            vec_push(pages, page);
        }
        memcpy((void *)island->address, island->code, ISLAND_SIZE);
    }
}

/* Puts everything in place for `functions`, except the patches. */
static inline void patcher_prepare(struct patcher *patcher)
{
    SCOPED_VEC VEC(struct site_request) requests = {0};
    vec_for(function, &patcher->functions)
        vec_push(&requests, (struct site_request){*function, PRELUDE_SIZE, PRELUDE_ENTRY});
    require(requests.count, "some function");
    patcher->plan = plan_create(patcher->index, requests.items, requests.count, patcher->options);
    size_t counts_size = (requests.count * sizeof(uint64_t) + PAGE) & -PAGE;
    patcher_map_trampolines(patcher, counts_size);

    SCOPED_VEC range_list gaps = list_gaps();
    /* What malloc maps from now on lands in the gaps among and just below the libraries. */
    uint64_t libraries = (uint64_t)mmap(NULL, 64 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap((void *)libraries, 64 * MIB);
    vec_for(gap, &gaps)
        if (gap->end > libraries && gap->start < (uint64_t)getauxval(AT_BASE))
            gap->end = MAX(gap->start, libraries);
    struct plan_site site = {
        .bias = patcher->bias,
        .code_address = (uint64_t)patcher->counts + counts_size,
        .gaps = gaps.items,
        .gap_count = patcher->has_no_gaps ? 0 : gaps.count,
        .context = patcher,
        .read_memory = read_own_memory,
        .write_prelude = write_counter,
    };
    placement_init(&patcher->placement, patcher->plan, &site);
    memcpy((void *)site.code_address, patcher->placement.code.data, patcher->placement.code.size);
    patcher_map_islands(patcher);
}

/* Also to code that is read-only, or that this very function runs. */
static inline void patcher_apply_all(const struct patcher *patcher)
{
    int memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
    vec_for(patch, &patcher->placement.patches) {
        const uint8_t *bytes = patcher->placement.bytes.data + patch->position + patch->size;
        require(pwrite(memory, bytes, patch->size, (off_t)patch->address) == patch->size, "a patch");
    }
    close(memory);
}

static inline size_t patcher_count_refusals(const struct patcher *patcher)
{
    size_t count = 0;
    vec_for(refusal, &patcher->placement.refusals)
        count += *refusal != NULL;
    return count;
}

static inline bool patches_are_disjoint(const struct placement *placement)
{
    SCOPED(id_map_deinit) struct id_map owners = {0};
    for (uint32_t i = 0; i < placement->patches.count; i++)
        for (uint32_t offset = 0; offset < placement->patches.items[i].size; offset++)
            if (id_map_intern(&owners, placement->patches.items[i].address + offset, i) != i)
                return false;
    return true;
}

/* The number of the request for the function that has a symbol. */
static inline size_t patcher_request(const struct patcher *patcher, const char *symbol)
{
    struct function wanted;
    require(function_index_find(patcher->index, symbol, &wanted), symbol);
    size_t request = 0;
    while (request < patcher->functions.count && patcher->functions.items[request].address != wanted.address)
        request++;
    require(request < patcher->functions.count, symbol);
    return request;
}

static inline void patcher_close(struct patcher *patcher)
{
    vec_for(page, &patcher->island_pages)
        munmap((void *)*page, PAGE);
    vec_deinit(&patcher->island_pages);
    if (patcher->counts)
        munmap(patcher->counts, patcher->mapped_size);
    placement_deinit(&patcher->placement);
    plan_destroy(patcher->plan);
    vec_deinit(&patcher->functions);
    function_index_destroy(patcher->index);
    object_destroy(patcher->object);
}
