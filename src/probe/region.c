#include "probe/region.h"

#include <fcntl.h>

#include "arch/host.h"
#include "os/file.h"
#include "os/process.h"

enum { CODE_OFFSET = 256, MAX_REGION_SIZE = 1 << 30 };
/* The log's entry for a plain jump takes 26 bytes. */
enum { USUAL_LOG_ENTRY = 48 };
_Static_assert(sizeof(struct region_header) <= CODE_OFFSET, "the trampolines follow the header");

struct making {
    const struct region_request *request;
    uint64_t address;
};

uint64_t region_size(const struct region_request *request)
{
    size_t count = request->selection->sites.count;
    /* The worst entry holds a patch that reaches as far as a short branch, twice. */
    return arch_whole_pages(CODE_OFFSET + plan_code_size(request->plan) + count * USUAL_LOG_ENTRY +
                            MIN(count, 256) * 512);
}

static size_t read_unpatched(void *context, uint64_t address, void *data, size_t size)
{
    const struct region_request *request = ((const struct making *)context)->request;
    size = process_read_memory(request->code->report.pid, address, data, size);
    vec_for(change, request->undone) {
        uint64_t start = MAX(address, change->address);
        uint64_t end = MIN(address + size, change->address + change->old.size);
        if (start < end)
            memcpy((uint8_t *)data + (start - address), change->old.data + (start - change->address), end - start);
    }
    return size;
}

static uint64_t routine_word(const struct making *making, enum probe_routine routine)
{
    return making->address + offsetof(struct region_header, routines) + routine * sizeof(uint64_t);
}

static size_t write_one_prelude(const struct making *making, enum probe_routine routine, uint32_t operand,
                                uint64_t address, uint8_t *code)
{
    prelude_write(site_prelude_kind(routine), operand, routine_word(making, routine), address, code);
    return prelude_size(site_prelude_kind(routine));
}

static void write_prelude(void *context, size_t index, uint64_t address, uint8_t *code)
{
    const struct making *making = context;
    const struct site *site = &making->request->selection->sites.items[index];
    size_t size = site->hook == NO_HOOK ? 0 : write_one_prelude(making, site->hook, site->hook_operand, address, code);
    if (site->counts_in_line)
        counter_write(&making->request->state->seat_path, site->operand, routine_word(making, ROUTINE_COUNT), address,
                      code);
    else if (site->probe != ID_NONE)
        write_one_prelude(making, site->routine, site->operand, address + size, code + size);
}

/* Hooks are the first of the sites. */
static bool lingers(const struct region *region, const struct patch *patch)
{
    const struct selection *selection = region->selection;
    struct origin origin;
    for (size_t i = 0; i < selection->sites.count && selection->sites.items[i].hook != NO_HOOK; i++) {
        const struct function *function = &selection->requests.items[i].function;
        bool is_its = patch->address - region->placement.bias - function->address < function->size ||
                      (placement_origin(&region->placement, patch->address, &origin) && origin.request == i);
        if (is_its && site_serves_unwinders(&selection->sites.items[i]))
            return true;
    }
    return false;
}

void region_list_changes(const struct region *region, change_list *changes)
{
    vec_for(patch, &region->placement.patches) {
        const uint8_t *bytes = region->placement.bytes.data + patch->position;
        vec_push(changes,
                 (struct change){
                     patch->address, {bytes, patch->size}, {bytes + patch->size, patch->size}, lingers(region, patch)});
    }
}

static void add_island_page(struct region *region, uint64_t address)
{
    address &= -(uint64_t)ARCH_PAGE_SIZE;
    vec_for(page, &region->island_pages)
        if (*page == address)
            return;
    vec_push(&region->island_pages, address);
}

static int compare_traps(const void *left, const void *right)
{
    return COMPARE(((const struct trap *)left)->address, ((const struct trap *)right)->address);
}

static void append_log(const struct region *region, struct buffer *out)
{
    SCOPED_VEC change_list changes = {0};
    region_list_changes(region, &changes);
    vec_for(change, &changes) {
        buffer_append_varint(out, change->address);
        buffer_append_varint(out, change->old.size << 1 | change->lingers);
        buffer_append(out, change->old.data, change->old.size);
        buffer_append(out, change->new.data, change->new.size);
    }
}

static void write_contents(struct region *region, const struct region_request *request)
{
    struct buffer *out = &region->contents;
    const struct placement *placement = &region->placement;
    struct region_header header = {REGION_MAGIC, .key = request->selection->key ^ request->bias, .is_active = true};
    if (request->selection->errno_location)
        header.errno_location = request->bias + request->selection->errno_location;
    memcpy(header.routines, request->state->routines, sizeof header.routines);
    memset(buffer_reserve(out, CODE_OFFSET), 0, CODE_OFFSET);
    out->size = CODE_OFFSET;
    buffer_append(out, placement->code.data, placement->code.size);
    while (out->size % sizeof(uint64_t))
        buffer_append_byte(out, 0);

    header.traps = (uint32_t)out->size;
    header.trap_count = (uint32_t)placement->traps.count;
    buffer_append(out, placement->traps.items, placement->traps.count * sizeof(struct trap));
    qsort(out->data + header.traps, header.trap_count, sizeof(struct trap), compare_traps);
    header.island_pages = (uint32_t)out->size;
    header.island_page_count = (uint32_t)region->island_pages.count;
    buffer_append(out, region->island_pages.items, region->island_pages.count * sizeof(uint64_t));
    header.log = (uint32_t)out->size;
    append_log(region, out);
    header.size = out->size;
    memcpy(out->data, &header, sizeof header);
}

struct region *region_create(const struct region_request *request, uint64_t address)
{
    const struct mapping_report *report = &request->code->report;
    struct region *region = xmalloc(sizeof *region);
    *region = (struct region){1, request->selection, request->plan, {report->start, report->start + report->size}};
    uint8_t byte;
    struct making making = {request, address};
    struct plan_site site = {request->bias,
                             address + CODE_OFFSET,
                             request->survey->gaps.items,
                             request->survey->gaps.count,
                             &making,
                             process_read_memory(report->pid, report->start, &byte, 1) ? read_unpatched : NULL,
                             write_prelude};
    placement_init(&region->placement, request->plan, &site);
    vec_for(island, &region->placement.islands) {
        add_island_page(region, island->address);
        add_island_page(region, island->address + ISLAND_SIZE - 1);
    }
    write_contents(region, request);
    region->range = (struct address_range){address, address + arch_whole_pages(region->contents.size)};
    return region;
}

void region_release(struct region *region)
{
    if (--region->users)
        return;
    placement_deinit(&region->placement);
    buffer_deinit(&region->contents);
    vec_deinit(&region->island_pages);
    free(region);
}

void found_regions_read(found_regions *regions, pid_t tid, const struct agent_probes *state)
{
    SCOPED_FREE char *path = xformat("/proc/%d/mem", tid);
    SCOPED_FD int memory = open(path, O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; i < MAX_REGIONS; i++) {
        struct found_region region = {state->regions[i]};
        const struct region_header *header = &region.header;
        if (!region.address || fd_read_at(memory, &region.header, sizeof *header, region.address) != sizeof *header ||
            header->magic != REGION_MAGIC || header->size > MAX_REGION_SIZE)
            continue;
        long size = fd_read_at(memory, buffer_reserve(&region.contents, header->size), header->size, region.address);
        region.contents.size = (size_t)MAX(size, 0);
        vec_push(regions, region);
    }
}

void found_regions_deinit(found_regions *regions)
{
    vec_for(region, regions)
        buffer_deinit(&region->contents);
    vec_deinit(regions);
}

void found_region_list_changes(const struct found_region *region, change_list *changes)
{
    struct cursor cursor = cursor_over(buffer_bytes(&region->contents));
    cursor_seek(&cursor, region->header.log);
    while (cursor_left(&cursor)) {
        struct change change = {cursor_varint(&cursor)};
        uint64_t word = cursor_varint(&cursor);
        change.lingers = word & 1;
        change.old = cursor_bytes(&cursor, word >> 1);
        change.new = cursor_bytes(&cursor, word >> 1);
        if (!cursor.failed)
            vec_push(changes, change);
    }
}

void found_region_list_island_pages(const struct found_region *region, address_list *pages)
{
    struct cursor cursor = cursor_over(buffer_bytes(&region->contents));
    cursor_seek(&cursor, region->header.island_pages);
    for (uint32_t i = 0; i < region->header.island_page_count && cursor_left(&cursor); i++)
        vec_push(pages, cursor_u64(&cursor));
}
