#include "probe/plan_layout.h"

enum { MOST_HOPS = 6 };

struct layout {
    struct planner *planner;
    const struct opening *opening;
    size_t count; /* of displaced instructions */
    uint64_t resume;
    uint64_t end; /* of the overwritten bytes */
    struct hop hops[MOST_HOPS];
    size_t hop_count;
};

/* Displaces one more instruction. */
static bool grow(struct layout *layout)
{
    if (layout->count == layout->opening->count)
        return false;
    layout->resume += layout->opening->instructions[layout->count++].size;
    return true;
}

/* What the instructions do not cover is padding. */
static void cover_overwritten(struct layout *layout)
{
    while (layout->resume < layout->end && grow(layout))
        continue;
}

static bool needs_retarget(const struct layout *layout, const struct retarget *branch)
{
    bool is_displaced = branch->address >= layout->opening->start && branch->address < layout->resume;
    return branch->target < layout->resume && !is_displaced;
}

static bool needs_retargets(const struct layout *layout)
{
    vec_for(branch, &layout->opening->branches)
        if (needs_retarget(layout, branch))
            return true;
    return false;
}

static bool displace_whole_loops(struct layout *layout)
{
    while (needs_retargets(layout))
        if (!grow(layout))
            return false;
    return true;
}

static bool overlaps_hop(const struct layout *layout, uint64_t address)
{
    for (size_t i = 0; i < layout->hop_count; i++)
        if (address < layout->hops[i].address + JUMP_SIZE && layout->hops[i].address < address + JUMP_SIZE)
            return true;
    return false;
}

/* Room for a hop that a short jump which ends at `from` can reach. The search runs downward, so that a run of padding
 * is used from its end and what is left of it stays in one piece. */
static bool borrow_padding(struct layout *layout, uint64_t from, uint64_t target)
{
    if (layout->hop_count == MOST_HOPS)
        return false;
    for (uint64_t at = from + SHORT_JUMP_REACH - 1; distance_fits(from, at, 1); at--) {
        bool is_overwritten = at + JUMP_SIZE > layout->opening->start && at < layout->end;
        if (planner_padding_is_free(layout->planner, at, at + JUMP_SIZE) && !is_overwritten &&
            !overlaps_hop(layout, at)) {
            layout->hops[layout->hop_count++] = (struct hop){at, target};
            return true;
        }
    }
    return false;
}

static bool enlarge_for_hop(struct layout *layout, uint64_t from, uint64_t target)
{
    if (layout->hop_count == MOST_HOPS || layout->end + JUMP_SIZE > layout->opening->limit ||
        !distance_fits(from, layout->end, 1))
        return false;
    layout->hops[layout->hop_count++] = (struct hop){layout->end, target};
    layout->end += JUMP_SIZE;
    cover_overwritten(layout);
    return true;
}

static uint64_t hop_for(const struct layout *layout, const struct retarget *branch)
{
    for (size_t i = 0; i < layout->hop_count; i++) {
        const struct hop *hop = &layout->hops[i];
        if (hop->target == branch->target && distance_fits(branch->address + branch->size, hop->address, 1))
            return hop->address;
    }
    return 0;
}

static const struct retarget *branch_without_hop(const struct layout *layout)
{
    vec_for(branch, &layout->opening->branches)
        if (branch->field_size == 1 && needs_retarget(layout, branch) && !hop_for(layout, branch))
            return branch;
    return NULL;
}

/* A hop that enlarges the patch displaces more instructions, to which more branches may lead. */
static bool add_hops(struct layout *layout, bool may_borrow)
{
    for (const struct retarget *branch; (branch = branch_without_hop(layout));) {
        uint64_t from = branch->address + branch->size;
        if (!(may_borrow && borrow_padding(layout, from, branch->target)) &&
            !(!may_borrow && enlarge_for_hop(layout, from, branch->target)))
            return false;
    }
    return true;
}

static void commit(const struct layout *layout, struct site *site, enum entry_form form)
{
    struct plan *plan = layout->planner->plan;
    site->form = form;
    site->refusal = NULL;
    site->start = layout->opening->start;
    site->end = layout->end;
    site->resume = layout->resume;
    code_bits_set_range(&layout->planner->claimed, site->start, site->end);

    site->moves = (struct slice){(uint32_t)plan->moves.count, (uint32_t)layout->count};
    site->size = site->request.prelude_size;
    for (size_t i = 0; i < layout->count; i++) {
        vec_push(&plan->moves, (struct move){layout->opening->instructions[i], site->size});
        site->size += movable_copy_size(&layout->opening->instructions[i]);
    }
    site->size += site_jumps_back(plan, site) ? JUMP_SIZE : 0;

    site->hops = (struct slice){(uint32_t)plan->hops.count, (uint32_t)layout->hop_count};
    for (size_t i = 0; i < layout->hop_count; i++) {
        vec_push(&plan->hops, layout->hops[i]);
        code_bits_set_range(&layout->planner->claimed, layout->hops[i].address, layout->hops[i].address + JUMP_SIZE);
    }
    site->retargets = (struct slice){(uint32_t)plan->retargets.count};
    vec_for(branch, &layout->opening->branches) {
        if (!needs_retarget(layout, branch))
            continue;
        vec_push(&plan->retargets, *branch);
        vec_last(&plan->retargets)->hop = branch->field_size == 1 ? hop_for(layout, branch) : 0;
        site->retargets.count++;
    }
}

static bool try_size(struct layout *layout, enum entry_form form, uint64_t size, bool may_borrow)
{
    const struct opening *opening = layout->opening;
    *layout = (struct layout){layout->planner, opening, .resume = opening->start, .end = opening->start + size};
    if (!opening->count || layout->end > opening->limit)
        return false;
    cover_overwritten(layout);
    if (form == ENTRY_SHORT_JUMP && !borrow_padding(layout, layout->end, 0))
        return false;
    struct layout whole = *layout;
    if (displace_whole_loops(&whole)) {
        *layout = whole;
        return true;
    }
    /* Whether these two are made is known only at placement, when the bytes of all others must be final. */
    return form != ENTRY_PUN && form != ENTRY_SPARE && add_hops(layout, may_borrow);
}

bool layout_try(struct planner *planner, struct site *site, const struct opening *opening, enum entry_form form,
                bool may_borrow)
{
    static const uint8_t sizes[] = {[ENTRY_JUMP] = JUMP_SIZE,
                                    [ENTRY_SHORT_JUMP] = SHORT_JUMP_SIZE,
                                    [ENTRY_PUN] = JUMP_SIZE - 1,
                                    [ENTRY_TRAP] = TRAP_SIZE,
                                    [ENTRY_SPARE] = JUMP_SIZE};
    struct layout layout = {planner, opening};
    uint64_t least = form == ENTRY_PUN ? 1 : sizes[form];
    for (uint64_t size = sizes[form]; size >= least; size--) {
        if (try_size(&layout, form, size, may_borrow)) {
            commit(&layout, site, form);
            return true;
        }
    }
    return false;
}
