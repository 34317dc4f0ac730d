#include "probe/freeze.h"

#include <errno.h>

#include "arch/instruction.h"
#include "os/process.h"
#include "probe/veil.h"

/* How far up a stack is searched. */
#define SIGNAL_FRAME_REACH (256 * KIB)
#define STUB_REACH (64 * MIB)
enum { MAX_JUMPS = 4 };

/* Says where a thread is to go on instead of at `pc`. */
struct rerouting {
    uint64_t (*route)(const struct rerouting *self, uint64_t pc);
    struct freeze *freeze;
    const void *subject;
    bool *was_found;
};

static size_t thread_count(const struct freeze *freeze)
{
    return 1 + freeze->others.count;
}

static struct tracee *thread_at(struct freeze *freeze, size_t index)
{
    return index ? &freeze->others.items[index - 1] : &freeze->errand.tracee;
}

static bool has_ended(pid_t pid, pid_t tid)
{
    struct process_status status;
    return !process_read_status(pid, tid, &status) || status.is_exiting;
}

/* All are asked to stop before any is waited for, since each has to get a CPU first. */
static long stop_new_threads(struct freeze *freeze, struct id_map *seen)
{
    pid_t pid = freeze->errand.tracee.pid;
    SCOPED_VEC pid_list threads = {0};
    process_list_threads(pid, &threads);
    size_t first = freeze->others.count;
    long failure = 0;
    vec_for(tid, &threads) {
        if (id_map_get(seen, (uint64_t)*tid) != ID_NONE)
            continue;
        id_map_set(seen, (uint64_t)*tid, 0);
        struct tracee tracee;
        long result = tracee_interrupt(&tracee, pid, *tid);
        if (result == 0)
            vec_push(&freeze->others, tracee);
        else if (!has_ended(pid, *tid))
            failure = result;
    }
    for (size_t i = freeze->others.count; i-- > first;) {
        if (tracee_await(&freeze->others.items[i], freeze->pastime) == -ESRCH) {
            tracee_release(&freeze->others.items[i]);
            vec_swap_remove(&freeze->others, i);
        }
    }
    return failure;
}

static bool finds_thread_on_stray_detour(struct freeze *freeze);

long freeze_widen(struct freeze *freeze)
{
    SCOPED(id_map_deinit) struct id_map seen = {0};
    id_map_set(&seen, (uint64_t)freeze->errand.tracee.tid, 0);
    for (size_t before = 0; before != seen.count;) {
        before = seen.count;
        long result = stop_new_threads(freeze, &seen);
        if (result != 0)
            return result;
    }
    if (!survey_take(&freeze->survey, freeze->errand.tracee.pid, 0))
        return -ESRCH;
    return finds_thread_on_stray_detour(freeze) ? -EAGAIN : 0;
}

long freeze_begin(struct freeze *freeze, pid_t pid, const struct pastime *pastime)
{
    *freeze = (struct freeze){.pastime = pastime};
    long result = errand_begin_anyhow(&freeze->errand, pid, pastime);
    return result == 0 ? freeze_widen(freeze) : result;
}

void freeze_end(struct freeze *freeze)
{
    errand_end(&freeze->errand);
    vec_for(tracee, &freeze->others)
        tracee_release(tracee);
    vec_deinit(&freeze->others);
    survey_deinit(&freeze->survey);
}

static bool holds_bytes(struct freeze *freeze, uint64_t address, struct bytes bytes)
{
    uint8_t found[512];
    return bytes.size <= sizeof found && tracee_read(&freeze->errand.tracee, address, found, bytes.size) &&
           memcmp(found, bytes.data, bytes.size) == 0;
}

bool freeze_can_apply(struct freeze *freeze, const change_list *changes)
{
    vec_for(change, changes)
        if (!holds_bytes(freeze, change->address, change->old))
            return false;
    return true;
}

typedef VEC(uint64_t) word_list;

/* Returns the address of the first word. */
static uint64_t read_stack(struct freeze *freeze, const struct tracee *thread, size_t reach, word_list *words)
{
    uint64_t start = traced_stack_pointer(&thread->detour.home) & -sizeof(uint64_t);
    words->count = MIN(survey_end_of(&freeze->survey, start) - start, reach) / sizeof(uint64_t);
    vec_reserve(words, words->count);
    if (!tracee_read(&freeze->errand.tracee, start, words->items, words->count * sizeof(uint64_t)))
        words->count = 0;
    return start;
}

static void write_word(struct freeze *freeze, uint64_t address, uint64_t word)
{
    tracee_write(&freeze->errand.tracee, address, &word, sizeof word);
}

/* A signal handler returns to where its thread stood, so that place counts too. */
static void reroute_threads(const struct rerouting *rerouting)
{
    struct freeze *freeze = rerouting->freeze;
    SCOPED_VEC word_list words = {0};
    for (size_t i = 0; i < thread_count(freeze); i++) {
        struct tracee *thread = thread_at(freeze, i);
        uint64_t pc = traced_next_pc(&thread->detour.home);
        tracee_move(thread, (int64_t)(rerouting->route(rerouting, pc) - pc));

        uint64_t start = read_stack(freeze, thread, SIGNAL_FRAME_REACH, &words);
        for (size_t at = 0; at + SAVED_PC_CONTEXT <= words.count; at++) {
            uint64_t saved = words.items[at];
            uint64_t moved = is_saved_pc(&words.items[at]) ? rerouting->route(rerouting, saved) : saved;
            if (moved != saved)
                write_word(freeze, start + at * sizeof saved, moved);
        }
    }
}

static uint64_t note_if_on_stray_detour(const struct rerouting *self, uint64_t pc)
{
    *self->was_found |= pc - self->freeze->errand.tracee.stray_detour < DETOUR_CODE_SIZE;
    return pc;
}

/* Where such a thread is going to go on cannot be seen. */
static bool finds_thread_on_stray_detour(struct freeze *freeze)
{
    bool was_found = false;
    if (freeze->errand.tracee.stray_detour)
        reroute_threads(&(struct rerouting){note_if_on_stray_detour, freeze, NULL, &was_found});
    return was_found;
}

static uint64_t route_to_shelter(const struct rerouting *self, uint64_t pc)
{
    return placement_shelter(self->subject, pc);
}

bool freeze_apply(struct freeze *freeze, const struct region *region)
{
    reroute_threads(&(struct rerouting){route_to_shelter, freeze, &region->placement});
    SCOPED_VEC change_list changes = {0};
    region_list_changes(region, &changes);
    vec_for(change, &changes)
        if (!tracee_write(&freeze->errand.tracee, change->address, change->new.data, change->new.size))
            return false;
    return true;
}

static bool is_changed(const change_list *changes, uint64_t address)
{
    vec_for(change, changes)
        if (address - change->address < change->new.size)
            return true;
    return false;
}

/* A thread that stands on a jump which is about to go takes it first. */
static uint64_t route_past_jumps(const struct rerouting *self, uint64_t pc)
{
    uint8_t code[INSTRUCTION_MAX_SIZE];
    struct instruction instruction;
    for (int i = 0; i < MAX_JUMPS && is_changed(self->subject, pc); i++) {
        size_t size = MIN(sizeof code, survey_end_of(&self->freeze->survey, pc) - pc);
        if (!tracee_read(&self->freeze->errand.tracee, pc, code, size) ||
            !instruction_decode((struct bytes){code, size}, 0, &instruction) || instruction.operation != OP_JUMP)
            break;
        pc = instruction_target(&instruction, pc);
    }
    return pc;
}

void freeze_undo(struct freeze *freeze, const change_list *changes)
{
    if (changes->count)
        reroute_threads(&(struct rerouting){route_past_jumps, freeze, changes});
    for (size_t i = changes->count; i-- > 0;) {
        const struct change *change = &changes->items[i];
        if (holds_bytes(freeze, change->address, change->new))
            tracee_write(&freeze->errand.tracee, change->address, change->old.data, change->old.size);
    }
}

bool freeze_was_running(struct freeze *freeze, pid_t tid)
{
    for (size_t i = 0; i < thread_count(freeze); i++)
        if (thread_at(freeze, i)->tid == tid)
            return traced_syscall_number(&thread_at(freeze, i)->detour.home) < 0;
    return false;
}

static uint64_t note_if_inside(const struct rerouting *self, uint64_t pc)
{
    const struct agent_probes *state = self->subject;
    uint8_t code[COUNTER_SIZE];
    *self->was_found |= (pc >= state->code_start && pc < state->code_end) ||
                        (tracee_read(&self->freeze->errand.tracee, pc - sizeof code, code, sizeof code) &&
                         counter_is_under_way(&state->seat_path, code, sizeof code));
    return pc;
}

bool freeze_finds_thread_in(struct freeze *freeze, const struct agent_probes *state)
{
    bool was_found = false;
    reroute_threads(&(struct rerouting){note_if_inside, freeze, state, &was_found});
    return was_found;
}

size_t freeze_find_stubs(struct freeze *freeze, const struct stub_pool *pool, bool must_replace)
{
    size_t count = 0;
    SCOPED_VEC word_list words = {0};
    for (size_t i = 0; i < thread_count(freeze); i++) {
        uint64_t start = read_stack(freeze, thread_at(freeze, i), STUB_REACH, &words);
        for (size_t at = 0; at < words.count; at++) {
            uint64_t index;
            uint64_t address;
            if (stub_returned_to(pool, words.items[at], &index) &&
                tracee_read(&freeze->errand.tracee, stub_return_word(pool, index), &address, sizeof address) &&
                address) {
                if (must_replace)
                    write_word(freeze, start + at * sizeof address, address);
                count++;
            }
        }
    }
    return count;
}
