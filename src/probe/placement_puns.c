#include "probe/placement_islands.h"
#include "probe/placement_private.h"

/* The bytes that follow a pun's room once all patches so far are applied. */
struct tail {
    uint8_t bytes[PUN_TAIL_SIZE];
    size_t size;
};

static struct tail read_tail(struct placer *placer, const struct site *site)
{
    struct tail tail = {0};
    for (uint64_t at = site->end; tail.size < PUN_TAIL_SIZE && placer_is_original(placer, at, at + 1); at++) {
        uint32_t position = id_map_get(&placer->new_bytes, at);
        tail.bytes[tail.size++] =
            position ? placer->placement->bytes.data[position] : *function_index_code(placer->plan->index, at).data;
    }
    return tail;
}

struct landing {
    struct pun pun;
    uint64_t island; /* 0 if there is none */
};

static struct landing find_landing(struct placer *placer, const struct site *site, const struct tail *tail)
{
    struct landing landing = {{placer->where->bias + site->start, (uint32_t)(site->end - site->start)}};
    for (struct pun *pun = &landing.pun; pun->prefixes < pun->room && pun_tail_size(*pun) <= tail->size;
         pun->prefixes++) {
        landing.island = island_add(placer->placement, placer->where, pun_lowest_target(*pun, tail->bytes),
                                    pun_target_count(*pun), placer_entry(placer, site));
        if (landing.island)
            break;
    }
    return landing;
}

/* The site whose entry jump directly follows the pun, or NULL. */
static const struct site *steerable_neighbour(const struct placer *placer, const struct site *site)
{
    size_t number = placer_site_number(placer, site) + 1;
    if (number == placer->plan->sites.count || !placer->is_usable[number])
        return NULL;
    const struct site *next = &placer->plan->sites.items[number];
    return (next->form == ENTRY_JUMP || next->form == ENTRY_SPARE) && next->start == site->end ? next : NULL;
}

static void divert_neighbour(struct placer *placer, const struct site *next, uint64_t island)
{
    if (next->form == ENTRY_SPARE)
        placer_patch_site(placer, next, ENTRY_JUMP, island);
    else
        jump_write(placer->placement->bytes.data + id_map_get(&placer->new_bytes, next->start), JUMP_SIZE,
                   placer->where->bias + next->start, island);
    placer_add_waypoint(placer, next, island);
}

/* A neighbour's jump may go through an island too, which can be chosen for the bytes that it gives the pun. */
static struct landing steer_neighbour(struct placer *placer, const struct site *site, const struct site *next)
{
    /* The third byte of the neighbour's distance becomes the highest of the pun's. */
    enum { CHOICES = 1 << 16, STRIDE = 0x0537 };
    uint64_t from = placer->where->bias + next->start;
    uint32_t high_bytes = 0;
    for (int tries = 0; tries < UINT8_MAX; tries++) {
        high_bytes += STRIDE;
        int64_t lowest = (int64_t)(from + JUMP_SIZE) + (int32_t)(high_bytes << 16);
        uint64_t island = island_add(placer->placement, placer->where, lowest, CHOICES, placer_entry(placer, next));
        if (!island)
            continue;
        uint8_t jump[JUMP_SIZE];
        jump_write(jump, JUMP_SIZE, from, island);
        struct tail tail = {.size = PUN_TAIL_SIZE};
        memcpy(tail.bytes, jump, tail.size);
        struct landing landing = find_landing(placer, site, &tail);
        if (landing.island) {
            divert_neighbour(placer, next, island);
            return landing;
        }
        island_remove(placer->placement, island);
    }
    return (struct landing){0};
}

static void place_pun(struct placer *placer, const struct site *site)
{
    struct tail tail = read_tail(placer, site);
    struct landing landing = find_landing(placer, site, &tail);
    const struct site *next = steerable_neighbour(placer, site);
    if (!landing.island && next)
        landing = steer_neighbour(placer, site, next);
    if (landing.island) {
        pun_write(placer_add_patch(placer, site->start, site->end), landing.pun, landing.island);
        placer_add_waypoint(placer, site, landing.pun.address);
        placer_add_waypoint(placer, site, landing.island);
    } else if (placer->plan->allows_traps) {
        placer_patch_site(placer, site, ENTRY_TRAP, placer_entry(placer, site));
    } else {
        placer->placement->refusals.items[site->number] =
            "there is no room for a jump at its start or nearby (try --allow-traps)";
    }
}

/* A pun takes in the bytes above it, which must be final before it is worked out and before it is applied. */
void placer_place_puns(struct placer *placer)
{
    for (size_t i = placer->plan->sites.count; i-- > 0;)
        if (placer->is_usable[i] && placer->plan->sites.items[i].form == ENTRY_PUN)
            place_pun(placer, &placer->plan->sites.items[i]);
}
