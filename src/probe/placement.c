#include "probe/placement_private.h"

bool placer_is_original(struct placer *placer, uint64_t start, uint64_t end)
{
    const struct plan_site *where = placer->where;
    struct bytes code = function_index_code(placer->plan->index, start);
    if (code.size < end - start)
        return false;
    for (uint64_t at = start; at < end && where->read_memory; at++) {
        uint64_t offset = (at + where->bias) % CHECKED_PAGE_SIZE;
        uint64_t page = at + where->bias - offset;
        if (page != placer->page_address) {
            placer->page_address = page;
            placer->page_size = where->read_memory(where->context, page, placer->page, sizeof placer->page);
        }
        if (offset >= placer->page_size || placer->page[offset] != code.data[at - start])
            return false;
    }
    return true;
}

/* The end of the patch that holds the entry and the short branches that are retargeted. */
static uint64_t main_patch_end(const struct plan *plan, const struct site *site)
{
    uint64_t end = site->end;
    site_for(branch, plan, site, retargets) if (branch->hop) end = MAX(end, branch->address + branch->size);
    return end;
}

static bool site_is_original(struct placer *placer, const struct site *site)
{
    const struct plan *plan = placer->plan;
    bool is_original =
        placer_is_original(placer, site->request.function.address, MAX(main_patch_end(plan, site), site->resume));
    site_for(hop, plan, site, hops) is_original &= placer_is_original(placer, hop->address, hop->address + JUMP_SIZE);
    site_for(branch, plan, site, retargets) is_original &=
        placer_is_original(placer, branch->address, branch->address + branch->size);
    return is_original;
}

/* The run-time address that a branch to `target` must now lead to. */
static uint64_t destination(const struct placer *placer, const struct site *site, uint64_t target)
{
    uint32_t offset;
    return site_copy_of(placer->plan, site, target, &offset) ? placer->where->code_address + site->offset + offset
                                                             : placer->where->bias + target;
}

static bool write_trampoline(struct placer *placer, const struct site *site)
{
    const struct plan_site *where = placer->where;
    uint64_t address = where->code_address + site->offset;
    uint8_t *code = placer->placement->code.data + site->offset;
    bool is_in_reach = distance_fits(where->bias + site->start, address, sizeof(int32_t));
    site_for(move, placer->plan, site, moves)
    {
        const struct movable *instruction = &move->instruction;
        struct copy_site copy = {
            .address = address + move->offset,
            .target = movable_is_branch(instruction) ? destination(placer, site, instruction->target)
                                                     : where->bias + instruction->target,
            .original_end = where->bias + instruction->address + instruction->size,
        };
        is_in_reach &= movable_write_copy(instruction, copy, code + move->offset);
    }
    if (site_jumps_back(placer->plan, site))
        jump_write(code + site->size - JUMP_SIZE, JUMP_SIZE, address + site->size - JUMP_SIZE,
                   where->bias + site->resume);
    if (is_in_reach && site->form != ENTRY_SPARE)
        where->write_prelude(where->context, site->number, address, code);
    return is_in_reach;
}

uint8_t *placer_add_patch(struct placer *placer, uint64_t start, uint64_t end)
{
    struct placement *placement = placer->placement;
    uint32_t size = (uint32_t)(end - start);
    const uint8_t *old = function_index_code(placer->plan->index, start).data;
    vec_push(&placement->patches, (struct patch){placement->bias + start, size, (uint32_t)placement->bytes.size});
    buffer_append(&placement->bytes, old, size);
    buffer_append(&placement->bytes, old, size);
    uint32_t position = (uint32_t)placement->bytes.size - size;
    for (uint32_t i = 0; i < size; i++)
        if (id_map_get(&placer->new_bytes, start + i) != ID_NONE)
            id_map_set(&placer->new_bytes, start + i, position + i);
    return placement->bytes.data + position;
}

void placer_add_waypoint(struct placer *placer, const struct site *site, uint64_t run_address)
{
    id_map_set(&placer->placement->by_waypoint, run_address, (uint32_t)placer_site_number(placer, site));
}

static void write_hop(struct placer *placer, const struct site *site, const struct hop *hop, uint8_t *code)
{
    uint64_t address = placer->where->bias + hop->address;
    jump_write(code, JUMP_SIZE, address,
               hop->target ? destination(placer, site, hop->target) : placer_entry(placer, site));
    placer_add_waypoint(placer, site, address);
}

static void write_retarget(const struct placer *placer, const struct site *site, const struct retarget *branch,
                           uint8_t *code)
{
    uint64_t bias = placer->where->bias;
    distance_write(code + branch->size - branch->field_size, branch->field_size, bias + branch->address + branch->size,
                   branch->hop ? bias + branch->hop : destination(placer, site, branch->target));
}

static void write_entry(struct placer *placer, const struct site *site, enum entry_form form, uint64_t target,
                        uint8_t *code)
{
    uint64_t address = placer->where->bias + site->start;
    if (form == ENTRY_TRAP) {
        code[0] = TRAP_BYTE;
        vec_push(&placer->placement->traps, (struct trap){address, target});
    } else if (form == ENTRY_SHORT_JUMP) {
        jump_write(code, SHORT_JUMP_SIZE, site->start, placer->plan->hops.items[site->hops.first].address);
    } else {
        jump_write(code, JUMP_SIZE, address, target);
    }
}

/* What lies apart from the main patch goes first, and does no harm while the function's start is as it was. */
void placer_patch_site(struct placer *placer, const struct site *site, enum entry_form form, uint64_t target)
{
    const struct plan *plan = placer->plan;
    uint64_t size = main_patch_end(plan, site) - site->start;
    site_for(hop, plan, site, hops) if (hop->address - site->start >= size)
        write_hop(placer, site, hop, placer_add_patch(placer, hop->address, hop->address + JUMP_SIZE));
    site_for(branch, plan, site, retargets) if (branch->address - site->start >= size)
        write_retarget(placer, site, branch, placer_add_patch(placer, branch->address, branch->address + branch->size));

    uint8_t *code = placer_add_patch(placer, site->start, site->start + size);
    write_entry(placer, site, form, target, code);
    site_for(hop, plan, site, hops) if (hop->address - site->start < size)
        write_hop(placer, site, hop, code + (hop->address - site->start));
    site_for(branch, plan, site, retargets) if (branch->address - site->start < size)
        write_retarget(placer, site, branch, code + (branch->address - site->start));
    placer_add_waypoint(placer, site, placer->where->bias + site->start);
}

static const char *prepare_site(struct placer *placer, const struct site *site)
{
    if (site->form == ENTRY_NONE)
        return site->refusal;
    if (!site_is_original(placer, site))
        return "its code is not as it is in the file: a debugger or the program has changed it";
    if (!write_trampoline(placer, site))
        return "it refers to an address that is too far from its trampoline";
    /* No patch has the position 0, which holds old bytes. */
    for (uint64_t i = 0; site->form == ENTRY_PUN && i < PUN_TAIL_SIZE; i++)
        id_map_set(&placer->new_bytes, site->end + i, 0);
    return NULL;
}

void placement_init(struct placement *placement, const struct plan *plan, const struct plan_site *site)
{
    *placement = (struct placement){plan, site->bias, site->code_address};
    memset(buffer_reserve(&placement->code, plan->code_size), TRAP_BYTE, plan->code_size);
    placement->code.size = plan->code_size;
    vec_resize(&placement->refusals, plan->request_count);

    SCOPED_FREE bool *is_usable = xcalloc(plan->sites.count, sizeof *is_usable);
    struct placer placer = {placement, plan, site, is_usable, .page_address = UINT64_MAX};
    vec_for(each, &plan->sites) {
        const char *refusal = prepare_site(&placer, each);
        is_usable[placer_site_number(&placer, each)] = !refusal;
        if (each->form != ENTRY_SPARE)
            placement->refusals.items[each->number] = refusal;
    }
    vec_for(each, &plan->sites)
        if (is_usable[placer_site_number(&placer, each)] && each->form != ENTRY_PUN && each->form != ENTRY_SPARE)
            placer_patch_site(&placer, each, each->form, placer_entry(&placer, each));
    placer_place_puns(&placer);
    id_map_deinit(&placer.new_bytes);
}

void placement_deinit(struct placement *placement)
{
    buffer_deinit(&placement->code);
    buffer_deinit(&placement->bytes);
    vec_deinit(&placement->islands);
    vec_deinit(&placement->traps);
    vec_deinit(&placement->patches);
    vec_deinit(&placement->refusals);
    id_map_deinit(&placement->by_waypoint);
    *placement = (struct placement){0};
}
