#include "probe/plan_layout.h"

enum { TRAMPOLINE_ALIGNMENT = 16 };

struct attempt {
    enum entry_form form;
    bool may_borrow;
};

static const char *object_refusal(const struct function_index *index)
{
    if (!object_is_native(index->object))
        return "it is not x86-64 code";
    if (!object_is_intact(index->object))
        return "its file has been overwritten";
    if (elf_dynamic_has(index->file, DT_TEXTREL) || elf_dynamic_value(index->file, DT_FLAGS) & DF_TEXTREL)
        return "its object has text relocations, so the loader rewrites its code";
    return NULL;
}

/* Code whose addresses are known to others in ways that no sweep can find. */
static const char *name_refusal(const char *symbol)
{
    static const char CANCELLATION[] = "the C library cancels threads by where in it they stand";
    static const char FAULT[] = "the JVM recognises a fault in it by its address";
    static const char RETURN[] = "Go returns into its second byte";
    static const char *const rows[][2] = {
        {"__syscall_cancel_arch", CANCELLATION},
        {"__syscall_cp_asm", CANCELLATION},
        {"SafeFetch32_impl", FAULT},
        {"SafeFetchN_impl", FAULT},
        {"runtime.goexit", RETURN},
        {"runtime.goexit.abi0", RETURN},
    };
    for (size_t i = 0; symbol && i < COUNT_OF(rows); i++)
        if (strcmp(symbol, rows[i][0]) == 0)
            return rows[i][1];
    return NULL;
}

/* An entry mark stays in place if that can be done. No kernel enforces it for programs, so otherwise it may go. */
static bool plan_site(struct planner *planner, struct site *site, struct opening *opening, struct attempt attempt)
{
    for (int keeps_mark = 1; keeps_mark >= 0; keeps_mark--)
        if (opening_study(opening, planner, &site->request.function, keeps_mark) &&
            layout_try(planner, site, opening, attempt.form, attempt.may_borrow))
            return true;
    bool has_room = opening->count && opening->limit >= opening->start + JUMP_SIZE;
    site->refusal = has_room ? "its own branches into its first bytes cannot be redirected" : opening->obstacle;
    return false;
}

/* All sites make one attempt before any makes the next, so that none borrows padding that another has of its own. */
static void plan_sites(struct planner *planner, struct opening *opening)
{
    static const struct attempt attempts[] = {
        {ENTRY_JUMP, false}, {ENTRY_JUMP, true}, {ENTRY_SHORT_JUMP, true}, {ENTRY_PUN, false}, {ENTRY_TRAP, true},
    };
    struct plan *plan = planner->plan;
    for (size_t i = 0; i < COUNT_OF(attempts) && (attempts[i].form != ENTRY_TRAP || plan->allows_traps); i++)
        vec_for(site, &plan->sites)
            if (site->form == ENTRY_NONE && !name_refusal(site->request.function.symbol) &&
                code_bits_has(&planner->map->starts, site->request.function.address))
                plan_site(planner, site, opening, attempts[i]);
}

/* The copy of a call misleads the processor's prediction of returns, which costs ten times what a second jump does. */
static void leave_calls_in_place(struct planner *planner, struct opening *opening)
{
    struct plan *plan = planner->plan;
    vec_for(site, &plan->sites) {
        if (site->form != ENTRY_JUMP || site->hops.count)
            continue;
        struct movable last = plan->moves.items[site->moves.first + site->moves.count - 1].instruction;
        if (!movable_is_call(&last))
            continue;
        opening_study(opening, planner, &site->request.function, site->start != site->request.function.address);
        opening->count = site->moves.count - 1;
        opening->limit = last.address;
        layout_try(planner, site, opening, ENTRY_SHORT_JUMP, true);
    }
}

/* In the lowest 2 GiB, a pun whose distance is negative has nowhere to land. If a function follows it directly, that
 * can be given a jump too, for the sake of its bytes. */
static void add_spares(struct planner *planner, struct opening *opening)
{
    struct plan *plan = planner->plan;
    size_t count = plan->sites.count;
    for (size_t i = 0; i < count && plan->index->file->header.e_type == ET_EXEC; i++) {
        const struct site *pun = &plan->sites.items[i];
        if (pun->form != ENTRY_PUN || !code_bits_has(&planner->map->starts, pun->end) ||
            !code_bits_has(&planner->map->covered, pun->end) ||
            (i + 1 < count && plan->sites.items[i + 1].request.function.address == pun->end))
            continue;
        struct site spare = {.request.function.address = pun->end, .number = pun->number};
        if (opening_study(opening, planner, &spare.request.function, false) &&
            layout_try(planner, &spare, opening, ENTRY_SPARE, false))
            vec_push(&plan->sites, spare);
    }
}

static int compare_sites(const void *a, const void *b)
{
    return COMPARE(((const struct site *)a)->request.function.address,
                   ((const struct site *)b)->request.function.address);
}

/* Gives the reason, if it can plan nothing at all. */
static const char *plan_all(struct plan *plan, const struct site_request *requests, struct plan_options options)
{
    struct planner planner = {plan, code_map_prepare(plan->index, requests, plan->request_count)};
    if (!planner.map)
        return "its object has no code, or more than 2 GiB of it";
    planner.decoder = decoder_create();
    if (!planner.decoder)
        return "the Zydis library, which decodes instructions, is not installed";
    code_bits_init(&planner.kept, planner.map->starts.start, planner.map->starts.size);
    code_bits_init(&planner.claimed, planner.map->starts.start, planner.map->starts.size);
    for (size_t i = 0; i < options.kept_count; i++)
        code_bits_set(&planner.kept, options.kept[i]);

    struct opening opening = {0};
    plan_sites(&planner, &opening);
    leave_calls_in_place(&planner, &opening);
    add_spares(&planner, &opening);
    if (plan->sites.count > plan->request_count)
        vec_sort(&plan->sites, compare_sites);
    vec_deinit(&opening.branches);
    code_bits_deinit(&planner.kept);
    code_bits_deinit(&planner.claimed);
    decoder_destroy(planner.decoder);
    return NULL;
}

struct plan *plan_create(struct function_index *index, const struct site_request *requests, size_t count,
                         struct plan_options options)
{
    struct plan *plan = xmalloc(sizeof *plan);
    *plan = (struct plan){index, options.allows_traps, count};
    for (size_t i = 0; i < count; i++) {
        const char *refusal = name_refusal(requests[i].function.symbol);
        vec_push(&plan->sites, (struct site){requests[i], i, refusal ? refusal : "it lies outside its object's code"});
    }
    vec_sort(&plan->sites, compare_sites);
    const char *refusal = object_refusal(index);
    if (!refusal && count)
        refusal = plan_all(plan, requests, options);
    vec_for(site, &plan->sites) {
        if (refusal)
            site->refusal = refusal;
        site->offset = (uint32_t)plan->code_size;
        plan->code_size += (site->size + TRAMPOLINE_ALIGNMENT - 1) / TRAMPOLINE_ALIGNMENT * TRAMPOLINE_ALIGNMENT;
    }
    return plan;
}

void plan_destroy(struct plan *plan)
{
    if (!plan)
        return;
    vec_deinit(&plan->sites);
    vec_deinit(&plan->moves);
    vec_deinit(&plan->hops);
    vec_deinit(&plan->retargets);
    free(plan);
}

size_t plan_code_size(const struct plan *plan)
{
    return plan->code_size;
}

void plan_list_returns(const struct plan *plan, address_list *addresses)
{
    vec_for(site, &plan->sites) {
        site_for(move, plan, site, moves)
        {
            const struct movable *instruction = &move->instruction;
            uint32_t offset;
            if (movable_is_branch(instruction) && !site_copy_of(plan, site, instruction->target, &offset))
                vec_push(addresses, instruction->target);
            if (instruction->address + instruction->size == site->resume &&
                (!instruction->ends_flow || movable_is_call(instruction)))
                vec_push(addresses, site->resume);
        }
    }
}
