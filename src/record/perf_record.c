#include "record/perf_record.h"

#include "arch/perf_registers.h"

enum { COMMON_FIELDS_SIZE = 24, BUILD_ID_ROOM = 20 };

static void parse_ids(struct cursor *cursor, struct perf_record *record)
{
    record->pid = (pid_t)cursor_u32(cursor);
    record->tid = (pid_t)cursor_u32(cursor);
}

static void parse_common(struct cursor *cursor, struct perf_record *record)
{
    parse_ids(cursor, record);
    record->time = cursor_u64(cursor);
    record->stream = cursor_u64(cursor);
}

static void parse_sample(struct cursor *cursor, uint16_t misc, struct perf_sample *sample)
{
    *sample = (struct perf_sample){.in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER};
    sample->period = cursor_u64(cursor);
    uint64_t depth = cursor_u64(cursor);
    sample->kernel_chain = cursor_bytes(cursor, MIN(depth, UINT16_MAX) * sizeof(uint64_t));

    uint64_t abi = cursor_u64(cursor);
    sample->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
    if (abi != PERF_SAMPLE_REGS_ABI_NONE)
        arch_read_perf_registers(cursor, &sample->registers);

    /* The record has room for a whole copy, and then says how much of it the stack filled. */
    struct bytes room = cursor_bytes(cursor, cursor_u64(cursor));
    uint64_t filled = room.size ? cursor_u64(cursor) : 0;
    sample->stack = (struct stack_window){sample->registers.values[ARCH_SP], {room.data, MIN(filled, room.size)}};
}

static void parse_mapping(struct cursor *cursor, uint16_t misc, struct perf_record *record)
{
    parse_ids(cursor, record);
    struct mapping_report *mapping = &record->mapping;
    *mapping = (struct mapping_report){.pid = record->pid};
    mapping->start = cursor_u64(cursor);
    mapping->size = cursor_u64(cursor);
    mapping->offset = cursor_u64(cursor);
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        size_t size = cursor_u32(cursor) & 0xff;
        mapping->build_id = cursor_bytes(cursor, BUILD_ID_ROOM);
        mapping->build_id.size = MIN(size, mapping->build_id.size);
    } else {
        cursor_skip(cursor, 8); /* device */
        mapping->inode = cursor_u64(cursor);
        cursor_skip(cursor, 8); /* generation */
    }
    cursor_skip(cursor, 8); /* protection and flags */
    mapping->path = cursor_string(cursor);
}

/* The common fields name the task that was running, which for these records is not always the one they are about. */
static void parse_body(struct cursor *cursor, uint16_t misc, struct perf_record *record)
{
    switch (record->type) {
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        record->context_switch.is_out = misc & PERF_RECORD_MISC_SWITCH_OUT;
        record->context_switch.is_preempted = misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        break;
    case PERF_RECORD_MMAP2:
        parse_mapping(cursor, misc, record);
        break;
    case PERF_RECORD_COMM:
        parse_ids(cursor, record);
        record->name.text = cursor_string(cursor);
        record->name.is_exec = misc & PERF_RECORD_MISC_COMM_EXEC;
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        record->pid = (pid_t)cursor_u32(cursor);
        record->parent.pid = (pid_t)cursor_u32(cursor);
        record->tid = (pid_t)cursor_u32(cursor);
        record->parent.tid = (pid_t)cursor_u32(cursor);
        break;
    case PERF_RECORD_LOST:
        cursor_skip(cursor, 8); /* the event's ID */
        record->lost = cursor_u64(cursor);
        break;
    default:
        break;
    }
}

bool perf_record_parse(struct bytes bytes, struct perf_record *record)
{
    struct cursor cursor = cursor_over(bytes);
    record->type = cursor_u32(&cursor);
    uint16_t misc = cursor_u16(&cursor);
    cursor_skip(&cursor, 2); /* size */
    if (record->type == PERF_RECORD_SAMPLE) {
        parse_common(&cursor, record);
        parse_sample(&cursor, misc, &record->sample);
        return !cursor.failed;
    }
    struct cursor body = cursor_over(cursor_bytes(&cursor, cursor_left(&cursor) - COMMON_FIELDS_SIZE));
    parse_common(&cursor, record);
    parse_body(&body, misc, record);
    return !cursor.failed && !body.failed;
}
