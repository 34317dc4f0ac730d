/* Translates a thread's place between the original code and the trampolines. */
#include "probe/plan_private.h"

static uint64_t address_key(const struct site *site)
{
    return site->request.function.address;
}

static uint64_t offset_key(const struct site *site)
{
    return site->offset;
}

/* The last site whose key is no greater than `value`, or NULL. */
static const struct site *site_up_to(const struct plan *plan, uint64_t (*key)(const struct site *), uint64_t value)
{
    size_t low = 0;
    for (size_t high = plan->sites.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (key(&plan->sites.items[middle]) <= value)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &plan->sites.items[low - 1] : NULL;
}

static bool is_patched(const struct placement *placement, const struct site *site)
{
    return site->form != ENTRY_NONE && id_map_get(&placement->by_waypoint, placement->bias + site->start) != ID_NONE;
}

uint64_t placement_shelter(const struct placement *placement, uint64_t pc)
{
    uint64_t address = pc - placement->bias;
    const struct site *site = placement->plan ? site_up_to(placement->plan, address_key, address) : NULL;
    uint32_t offset;
    if (site && is_patched(placement, site) && address > site->start &&
        site_copy_of(placement->plan, site, address, &offset))
        return placement->code_address + site->offset + offset;
    return pc;
}

/* As a link address. */
static struct origin origin_in_trampoline(const struct plan *plan, const struct site *site, uint32_t offset)
{
    if (offset < site->request.prelude_size)
        return (struct origin){site->number, site->request.function.address, .is_in_prelude = true,
                               .prelude_offset = offset};
    site_for(move, plan, site, moves)
    {
        if (offset - move->offset < movable_copy_size(&move->instruction)) {
            struct copy_origin origin = movable_origin(&move->instruction, offset - move->offset);
            return (struct origin){site->number, origin.address, origin.pushed};
        }
    }
    return (struct origin){site->number, site->resume};
}

static struct origin origin_of_waypoint(const struct plan *plan, const struct site *site, uint64_t address)
{
    site_for(hop, plan, site, hops) if (hop->address == address && hop->target) return (struct origin){site->number,
                                                                                                       hop->target};
    return (struct origin){site->number, address == site->start ? address : site->request.function.address};
}

bool placement_origin(const struct placement *placement, uint64_t pc, struct origin *origin)
{
    const struct plan *plan = placement->plan;
    if (!plan)
        return false;
    uint64_t offset = pc - placement->code_address;
    if (offset < plan->code_size) {
        const struct site *site = site_up_to(plan, offset_key, offset);
        if (offset - site->offset >= site->size)
            return false;
        *origin = origin_in_trampoline(plan, site, (uint32_t)offset - site->offset);
    } else {
        uint32_t number = id_map_get(&placement->by_waypoint, pc);
        if (number == ID_NONE || pc - placement->bias == address_key(&plan->sites.items[number]))
            return false;
        *origin = origin_of_waypoint(plan, &plan->sites.items[number], pc - placement->bias);
    }
    origin->pc += placement->bias;
    return true;
}
