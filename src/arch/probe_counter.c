#include "arch/probe_counter.h"

#include "arch/code_writer.h"

enum { POPS_SIZE = 2, OPENING_SIZE = 12 };

static void put_opening(struct code_writer *out, const struct seat_path *path)
{
    PUT(out, "\x50\x52\x48\xa1"); /* push %rax; push %rdx; movabs session, %rax */
    put(out, path->session, 8);
}

void counter_write(const struct seat_path *path, uint32_t probe, uint64_t routine, uint64_t address, uint8_t *code)
{
    const uint64_t miss = address;
    struct code_writer out = code_writer_at(code, address);
    PUT(&out, "\x5a\x58"); /* miss: pop %rdx; pop %rax */
    prelude_write(PRELUDE_CALL, probe, routine, out.address, out.at);
    out = (struct code_writer){out.at + prelude_size(PRELUDE_CALL), out.address + prelude_size(PRELUDE_CALL)};
    PUT_SHORT(&out, "\xeb", address + COUNTER_SIZE); /* jmp end */

    put_opening(&out, path);
    PUT_SHORT(&out, "\x80\x38\x00\x74", miss); /* cmpb $0, (%rax); je miss */
    PUT(&out, "\x64\x69\x14\x25\0\0\0\0");     /* imul $hash_factor, %fs:0, %edx */
    put(&out, path->hash_factor, 4);
    PUT(&out, "\xc1\xea"); /* shr $hash_shift, %edx */
    put(&out, path->hash_shift, 1);
    PUT(&out, "\x48\x8b\x84\xd0"); /* mov cache(%rax,%rdx,8), %rax */
    put(&out, path->cache, 4);
    PUT_SHORT(&out, "\x48\x85\xc0\x74", miss); /* test %rax, %rax; je miss */
    PUT(&out, "\x64\x48\x8b\x14\x25\0\0\0\0"); /* mov %fs:0, %rdx */
    PUT_SHORT(&out, "\x48\x3b\x10\x75", miss); /* cmp (%rax), %rdx; jne miss */
    PUT(&out, "\x48\x8b\x50\x08\x8b\x12");     /* mov 8(%rax), %rdx; mov (%rdx), %edx */
    PUT_SHORT(&out, "\x3b\x50\x10\x75", miss); /* cmp 16(%rax), %edx; jne miss */
    PUT(&out, "\x48\x83\x80");                 /* addq $1, count(%rax) */
    put(&out, path->counts + probe * ARCH_WORD_SIZE, 4);
    PUT(&out, "\x01\x5a\x58"); /* pop %rdx; pop %rax */
}

uint32_t counter_pushed(uint32_t offset)
{
    if (offset >= POPS_SIZE && offset <= COUNTER_ENTRY)
        return prelude_pushed(PRELUDE_CALL, offset - POPS_SIZE);
    bool is_halfway = offset == 1 || offset == COUNTER_ENTRY + 1 || offset == COUNTER_SIZE - 1;
    return (is_halfway ? 1 : 2) * ARCH_WORD_SIZE;
}

bool counter_is_under_way(const struct seat_path *path, const uint8_t *before, size_t size)
{
    uint8_t opening[OPENING_SIZE];
    put_opening(&(struct code_writer){opening}, path);
    for (size_t back = OPENING_SIZE; back <= size && back < COUNTER_SIZE - COUNTER_ENTRY; back++) {
        size_t same = 0;
        while (same < OPENING_SIZE && before[size - back + same] == opening[same])
            same++;
        if (same == OPENING_SIZE)
            return true;
    }
    return false;
}
