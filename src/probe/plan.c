#include "probe/plan.h"

#include "arch/encoding.h"
#include "probe/function_index.h"

enum { JUMP_SIZE = 5 };

struct site {
    struct site_request request;
    const char *refusal;
    uint32_t displaced;
    uint32_t offset;
};

struct plan {
    struct function_index *index;
    VEC(struct site) sites;
    size_t code_size;
};

static const char *plan_site(struct function_index *index, struct site *site)
{
    struct function function = site->request.function;
    struct bytes code = function_index_code(index, function.address);
    struct instruction instruction;
    bool is_padding = false;
    for (; site->displaced < JUMP_SIZE; site->displaced += instruction.size) {
        struct encoding encoding;
        if (!instruction_decode(code, site->displaced, &instruction) ||
            !encoding_read(code, site->displaced, &encoding))
            return "its code cannot be decoded";
        enum operation operation = instruction.operation;
        if (site->displaced >= function.size && !(is_padding && operation == OP_NOP))
            return "it is too short";
        is_padding |= operation == OP_RETURN;
        if ((operation >= OP_CALL && operation != OP_RETURN) || encoding.operand == OPERAND_GLOBAL ||
            memcmp(code.data + site->displaced, "\x0f\x05", 2) == 0)
            return "its first instructions cannot be moved";
    }
    for (uint64_t at = 0; at < function.size && instruction_decode(code, at, &instruction); at += instruction.size)
        if ((instruction.operation == OP_BRANCH || instruction.operation == OP_JUMP) &&
            instruction_target(&instruction, at) < site->displaced)
            return "it branches into its first bytes";
    return NULL;
}

struct plan *plan_create(struct function_index *index, const struct site_request *requests, size_t count,
                         struct plan_options options)
{
    (void)options;
    struct plan *plan = xcalloc(1, sizeof *plan);
    plan->index = index;
    for (size_t i = 0; i < count; i++) {
        struct site site = {requests[i], .offset = (uint32_t)plan->code_size};
        site.refusal = plan_site(index, &site);
        if (!site.refusal)
            plan->code_size += (site.request.prelude_size + site.displaced + JUMP_SIZE + 15) & ~15U;
        vec_push(&plan->sites, site);
    }
    return plan;
}

void plan_destroy(struct plan *plan)
{
    if (plan)
        vec_deinit(&plan->sites);
    free(plan);
}

size_t plan_code_size(const struct plan *plan)
{
    return plan->code_size;
}

void plan_list_returns(const struct plan *plan, address_list *addresses)
{
    vec_for(site, &plan->sites)
        if (!site->refusal)
            vec_push(addresses, site->request.function.address + site->displaced);
}

static void write_jump(uint8_t *code, uint64_t from, uint64_t to)
{
    uint32_t distance = (uint32_t)(to - from - JUMP_SIZE);
    code[0] = 0xe9;
    memcpy(code + 1, &distance, sizeof distance);
}

void placement_init(struct placement *placement, const struct plan *plan, const struct plan_site *where)
{
    *placement = (struct placement){plan, where->bias, where->code_address};
    memset(buffer_reserve(&placement->code, plan->code_size), 0xcc, plan->code_size);
    placement->code.size = plan->code_size;
    vec_for(site, &plan->sites) {
        vec_push(&placement->refusals, site->refusal);
        if (site->refusal)
            continue;
        const uint8_t *old = function_index_code(plan->index, site->request.function.address).data;
        uint64_t start = site->request.function.address + where->bias;
        uint64_t address = where->code_address + site->offset;
        uint8_t *code = placement->code.data + site->offset;
        where->write_prelude(where->context, (size_t)(site - plan->sites.items), address, code);
        memcpy(code + site->request.prelude_size, old, site->displaced);
        uint32_t end = site->request.prelude_size + site->displaced;
        write_jump(code + end, address + end, start + site->displaced);
        uint8_t jump[JUMP_SIZE];
        write_jump(jump, start, address + site->request.entry);
        vec_push(&placement->patches, (struct patch){start, JUMP_SIZE, (uint32_t)placement->bytes.size});
        buffer_append(&placement->bytes, old, JUMP_SIZE);
        buffer_append(&placement->bytes, jump, JUMP_SIZE);
    }
}

void placement_deinit(struct placement *placement)
{
    buffer_deinit(&placement->code);
    buffer_deinit(&placement->bytes);
    vec_deinit(&placement->patches);
    vec_deinit(&placement->refusals);
}

uint64_t placement_shelter(const struct placement *placement, uint64_t pc)
{
    if (!placement->plan)
        return pc;
    vec_for(site, &placement->plan->sites) {
        uint64_t offset = pc - placement->bias - site->request.function.address;
        if (!site->refusal && offset && offset < site->displaced)
            return placement->code_address + site->offset + site->request.prelude_size + offset;
    }
    return pc;
}

bool placement_origin(const struct placement *placement, uint64_t pc, struct origin *origin)
{
    if (!placement->plan)
        return false;
    vec_for(site, &placement->plan->sites) {
        uint64_t offset = pc - placement->code_address - site->offset;
        uint32_t prelude = site->request.prelude_size;
        if (site->refusal || offset > prelude + site->displaced)
            continue;
        bool inside = offset < prelude;
        *origin = (struct origin){(size_t)(site - placement->plan->sites.items),
                                  placement->bias + site->request.function.address + (inside ? 0 : offset - prelude), 0,
                                  inside, inside ? (uint32_t)offset : 0};
        return true;
    }
    return false;
}
