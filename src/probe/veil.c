#include "probe/veil.h"

#include "os/process.h"

/* A routine's own frame holds little but saved registers. */
enum { ROUTINE_REACH = 256, MAX_AGENT_FRAMES = 24, RULE_CACHE_ENTRIES = 512 };

void agent_tables_init(struct agent_tables *tables, int fd, const char *path)
{
    *tables = (struct agent_tables){.memory = xcalloc(1, rule_cache_size(RULE_CACHE_ENTRIES))};
    tables->cache = rule_cache_init(tables->memory, RULE_CACHE_ENTRIES);
    SCOPED(error_release) struct error *err = object_open_fd(fd, path, NULL, &tables->object);
    tables->module = err ? NULL : object_unwind_module(tables->object);
}

void agent_tables_deinit(struct agent_tables *tables)
{
    object_release(&tables->object);
    free(tables->memory);
}

void veil_deinit(struct veil *veil)
{
    id_map_deinit(&veil->known_stubs);
    vec_deinit(&veil->return_addresses);
}

/* 0 if the process has gone before it could be asked. */
static uint64_t return_address_of(struct veil *veil, uint64_t index)
{
    uint32_t known = id_map_get(&veil->known_stubs, index);
    if (known != ID_NONE)
        return veil->return_addresses.items[known];
    uint64_t address = veil->desk ? desk_published_stub(veil->desk, index) : 0;
    if (address)
        return address;
    process_read_memory(veil->tid, stub_return_word(&veil->pool, index), &address, sizeof address);
    if (address) {
        id_map_set(&veil->known_stubs, index, (uint32_t)veil->return_addresses.count);
        vec_push(&veil->return_addresses, address);
    }
    return address;
}

void veil_lift_stack(struct veil *veil, uint8_t *bytes, size_t size)
{
    for (size_t at = 0; veil->pool.count && at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word;
        uint64_t index;
        memcpy(&word, bytes + at, sizeof word);
        if (stub_returned_to(&veil->pool, word, &index) && (word = return_address_of(veil, index)))
            memcpy(bytes + at, &word, sizeof word);
    }
}

static uint64_t word_at(struct stack_window stack, uint64_t address)
{
    struct cursor cursor = cursor_over(stack.bytes);
    cursor_seek(&cursor, address - stack.start);
    return cursor_u64(&cursor);
}

static void go_to(struct registers *registers, uint64_t pc, uint64_t popped)
{
    registers->values[ARCH_PC] = pc;
    registers->values[ARCH_SP] += popped;
}

/* Around a stub's call, the thread is taken to be in the caller. */
static bool lift_pool(struct veil *veil, struct registers *registers, struct stack_window stack)
{
    uint64_t offset = registers->values[ARCH_PC] - veil->pool.code;
    if (!veil->pool.count || offset >= stub_address(0, veil->pool.count))
        return false;
    uint64_t sp = registers->values[ARCH_SP];
    if (offset < POOL_EXIT_SIZE) {
        uint64_t pushed = offset > 0 && offset <= POOL_EXIT_CALL_END ? ARCH_WORD_SIZE : 0;
        go_to(registers, word_at(stack, sp + pushed), pushed + ARCH_WORD_SIZE);
    } else {
        offset -= POOL_EXIT_SIZE;
        go_to(registers, return_address_of(veil, offset / STUB_SIZE),
              stub_holds_return_address(offset % STUB_SIZE) ? ARCH_WORD_SIZE : 0);
    }
    return true;
}

static uint32_t pushed_in_prelude(const struct site *site, uint32_t offset)
{
    if (site->counts_in_line)
        return counter_pushed(offset);
    if (site->hook != NO_HOOK) {
        enum prelude_kind kind = site_prelude_kind(site->hook);
        if (offset < prelude_size(kind))
            return prelude_pushed(kind, offset);
        offset -= (uint32_t)prelude_size(kind);
    }
    return prelude_pushed(site_prelude_kind(site->routine), offset);
}

static bool lift_trampoline(const struct veil *veil, struct registers *registers, bool *is_in_prelude)
{
    struct origin origin;
    for (size_t i = 0; veil->layout && i < veil->layout->regions.count; i++) {
        const struct region *region = veil->layout->regions.items[i];
        if (!placement_origin(&region->placement, registers->values[ARCH_PC], &origin))
            continue;
        const struct site *site = &region->selection->sites.items[origin.request];
        go_to(registers, origin.pc,
              origin.is_in_prelude ? pushed_in_prelude(site, origin.prelude_offset) : origin.pushed);
        *is_in_prelude = origin.is_in_prelude;
        return true;
    }
    return false;
}

static bool is_in_agent(const struct veil *veil, uint64_t address)
{
    return address >= veil->agent.start && address < veil->agent.end;
}

static bool find_agent_code(void *context, struct run_address address, struct code_region *region)
{
    const struct veil *veil = context;
    *region = (struct code_region){veil->agent.start, veil->agent.end, veil->agent.start, veil->tables->module};
    return is_in_agent(veil, address.value);
}

/* The stack pointer of the agent's outermost frame. The inner ones may hold stale addresses of preludes. */
static uint64_t climb_agent(struct veil *veil, const struct registers *registers, struct stack_window stack)
{
    struct run_address addresses[MAX_AGENT_FRAMES];
    uint64_t stack_pointers[MAX_AGENT_FRAMES];
    struct frame_list frames = {addresses, 0, MAX_AGENT_FRAMES, stack_pointers};
    struct walk walk;
    walk_init(&walk, registers);
    if (veil->tables->module)
        walk_frames(&(struct unwinder){veil->tables->cache, veil, find_agent_code}, &walk, &stack, &frames);
    while (frames.count && !is_in_agent(veil, addresses[frames.count - 1].value))
        frames.count--;
    return frames.count ? stack_pointers[frames.count - 1] : registers->values[ARCH_SP];
}

/* The routine's return address is the first word that points into a prelude or the pool's exit. */
static bool lift_routine(struct veil *veil, struct registers *registers, struct stack_window stack)
{
    uint64_t start = climb_agent(veil, registers, stack);
    for (uint64_t sp = start; sp - start < ROUTINE_REACH; sp += ARCH_WORD_SIZE) {
        struct registers caller = {0};
        registers_set(&caller, ARCH_PC, word_at(stack, sp));
        registers_set(&caller, ARCH_SP, sp + ARCH_WORD_SIZE);
        bool is_in_prelude = false;
        bool is_exit = caller.values[ARCH_PC] == veil->pool.code + POOL_EXIT_CALL_END;
        if (is_exit ? lift_pool(veil, &caller, stack)
                    : lift_trampoline(veil, &caller, &is_in_prelude) && is_in_prelude) {
            *registers = caller;
            return true;
        }
    }
    return false;
}

bool veil_lift_registers(struct veil *veil, struct registers *registers, struct stack_window stack)
{
    if (is_in_agent(veil, registers->values[ARCH_PC]))
        return lift_routine(veil, registers, stack);
    bool is_in_prelude = false;
    return lift_pool(veil, registers, stack) || (lift_trampoline(veil, registers, &is_in_prelude) && is_in_prelude);
}
