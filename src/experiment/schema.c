/* Which column holds which field. Column IDs are stored in files: never change or reuse one. */
#include "experiment/table.h"

#define COLUMN(id, encoding, type, field)                                                      \
    {                                                                                          \
        id, COLUMN_##encoding, sizeof(((struct type *)0)->field), offsetof(struct type, field) \
    }

/* clang-format off */
static const struct schema SCHEMAS[CHUNK_KIND_COUNT] = {
    [CHUNK_STRINGS] = {sizeof(struct string_row), {
        COLUMN(1, BYTES, string_row, text),
    }},
    [CHUNK_OBJECTS] = {sizeof(struct object_row), {
        COLUMN(1, PLAIN, object_row, kind),
        COLUMN(2, BYTES, object_row, path),
        COLUMN(3, BYTES, object_row, build_id),
        COLUMN(4, PLAIN, object_row, size),
        COLUMN(5, DELTA, object_row, modified),
    }},
    [CHUNK_FRAMES] = {sizeof(struct frame_row), {
        COLUMN(1, PLAIN, frame_row, object),
        COLUMN(2, PLAIN, frame_row, offset),
    }},
    [CHUNK_STACKS] = {sizeof(struct stack_row), {
        COLUMN(1, DELTA, stack_row, parent),
        COLUMN(2, DELTA, stack_row, frame),
    }},
    [CHUNK_FUNCTIONS] = {sizeof(struct function_row), {
        COLUMN(1, DELTA, function_row, name),
        COLUMN(2, PLAIN, function_row, file),
        COLUMN(3, PLAIN, function_row, line),
    }},
    [CHUNK_NAMES] = {sizeof(struct name_row), {
        COLUMN(1, DELTA, name_row, frame),
        COLUMN(2, PLAIN, name_row, depth),
        COLUMN(3, DELTA, name_row, function),
        COLUMN(4, PLAIN, name_row, file),
        COLUMN(5, PLAIN, name_row, line),
    }},
    [CHUNK_PROCESSES] = {sizeof(struct process_row), {
        COLUMN(1, DELTA, process_row, pid),
        COLUMN(2, DELTA, process_row, parent),
        COLUMN(3, DELTA, process_row, time),
    }},
    [CHUNK_THREADS] = {sizeof(struct thread_row), {
        COLUMN(1, DELTA, thread_row, tid),
        COLUMN(2, DELTA, thread_row, process),
        COLUMN(3, DELTA, thread_row, time),
    }},
    [CHUNK_MAPPINGS] = {sizeof(struct mapping_row), {
        COLUMN(1, DELTA, mapping_row, process),
        COLUMN(2, PLAIN, mapping_row, object),
        COLUMN(3, DELTA, mapping_row, time),
        COLUMN(4, DELTA, mapping_row, start),
        COLUMN(5, PLAIN, mapping_row, size),
        COLUMN(6, PLAIN, mapping_row, offset),
    }},
    [CHUNK_METRICS] = {sizeof(struct metric_row), {
        COLUMN(1, BYTES, metric_row, name),
        COLUMN(2, BYTES, metric_row, unit),
        COLUMN(3, BYTES, metric_row, description),
        COLUMN(4, PLAIN, metric_row, event_kind),
        COLUMN(5, PLAIN, metric_row, value),
    }},
    [CHUNK_FACTS] = {sizeof(struct fact_row), {
        COLUMN(1, PLAIN, fact_row, key),
        COLUMN(2, DELTA, fact_row, subject),
        COLUMN(3, DELTA, fact_row, time),
        COLUMN(4, PLAIN, fact_row, number),
        COLUMN(5, BYTES, fact_row, text),
    }},
    [CHUNK_EVENTS] = {sizeof(struct event), {
        COLUMN(1, DELTA, event, time),
        COLUMN(2, PLAIN, event, duration),
        COLUMN(3, DELTA, event, thread),
        COLUMN(4, DELTA, event, stack),
        COLUMN(5, PLAIN, event, cpu_plus_one),
        COLUMN(6, DELTA, event, key),
        COLUMN(7, DELTA, event, other_stack),
        COLUMN(8, PLAIN, event, error),
        COLUMN(16, PLAIN, event, values[0]),
        COLUMN(17, PLAIN, event, values[1]),
        COLUMN(18, PLAIN, event, values[2]),
        COLUMN(19, PLAIN, event, values[3]),
    }},
    [CHUNK_RESOURCES] = {sizeof(struct resource_row), {
        COLUMN(1, DELTA, resource_row, process),
        COLUMN(2, PLAIN, resource_row, known),
        COLUMN(3, DELTA, resource_row, time),
        COLUMN(4, DELTA, resource_row, duration),
        COLUMN(16, PLAIN, resource_row, values[0]),
        COLUMN(17, PLAIN, resource_row, values[1]),
        COLUMN(18, PLAIN, resource_row, values[2]),
        COLUMN(19, PLAIN, resource_row, values[3]),
        COLUMN(20, PLAIN, resource_row, values[4]),
        COLUMN(21, PLAIN, resource_row, values[5]),
        COLUMN(22, PLAIN, resource_row, values[6]),
        COLUMN(23, PLAIN, resource_row, values[7]),
        COLUMN(24, PLAIN, resource_row, values[8]),
        COLUMN(25, PLAIN, resource_row, values[9]),
        COLUMN(26, DELTA, resource_row, values[10]),
        COLUMN(27, DELTA, resource_row, values[11]),
        COLUMN(28, DELTA, resource_row, values[12]),
    }},
    [CHUNK_LABELS] = {sizeof(struct label_row), {
        COLUMN(1, BYTES, label_row, name),
        COLUMN(2, PLAIN, label_row, is_removed),
        COLUMN(3, PLAIN, label_row, from),
        COLUMN(4, PLAIN, label_row, to),
        COLUMN(5, BYTES, label_row, threads),
    }},
    [CHUNK_FILES] = {sizeof(struct file_row), {
        COLUMN(1, PLAIN, file_row, role),
        COLUMN(2, PLAIN, file_row, object),
        COLUMN(3, BYTES, file_row, path),
        COLUMN(4, BYTES, file_row, build_id),
        COLUMN(5, PLAIN, file_row, size),
        COLUMN(6, PLAIN, file_row, modified),
        COLUMN(7, PLAIN, file_row, hash),
        COLUMN(8, BYTES, file_row, pieces),
    }},
    [CHUNK_PROBES] = {sizeof(struct probe_row), {
        COLUMN(1, PLAIN, probe_row, state),
        COLUMN(2, DELTA, probe_row, frame),
        COLUMN(3, BYTES, probe_row, function),
        COLUMN(4, BYTES, probe_row, object),
        COLUMN(5, BYTES, probe_row, reason),
    }},
    [CHUNK_HEAP] = {sizeof(struct heap_row), {
        COLUMN(1, DELTA, heap_row, heap),
        COLUMN(2, DELTA, heap_row, process),
        COLUMN(3, PLAIN, heap_row, end),
        COLUMN(4, DELTA, heap_row, time),
        COLUMN(5, PLAIN, heap_row, duration),
        COLUMN(6, BYTES, heap_row, sites),
        COLUMN(7, BYTES, heap_row, steps),
        COLUMN(8, BYTES, heap_row, delays),
        COLUMN(9, BYTES, heap_row, sizes),
        COLUMN(10, BYTES, heap_row, counts),
    }},
    [CHUNK_CALLS] = {sizeof(struct calls_row), {
        COLUMN(1, DELTA, calls_row, thread),
        COLUMN(2, DELTA, calls_row, time),
        COLUMN(3, PLAIN, calls_row, duration),
        COLUMN(4, BYTES, calls_row, steps),
        COLUMN(5, BYTES, calls_row, delays),
        COLUMN(6, BYTES, calls_row, values),
    }},
    [CHUNK_LOCKS] = {sizeof(struct lock_row), {
        COLUMN(1, PLAIN, lock_row, kind),
        COLUMN(2, DELTA, lock_row, process),
        COLUMN(3, DELTA, lock_row, stack),
        COLUMN(4, DELTA, lock_row, address),
        COLUMN(5, BYTES, lock_row, symbol),
    }},
    [CHUNK_DEADLOCKS] = {sizeof(struct deadlock_row), {
        COLUMN(1, DELTA, deadlock_row, number),
        COLUMN(2, PLAIN, deadlock_row, role),
        COLUMN(3, DELTA, deadlock_row, thread),
        COLUMN(4, DELTA, deadlock_row, lock),
        COLUMN(5, DELTA, deadlock_row, stack),
    }},
};
/* clang-format on */

const struct schema *schema_of(uint32_t chunk_kind)
{
    return chunk_kind < CHUNK_KIND_COUNT && SCHEMAS[chunk_kind].row_size ? &SCHEMAS[chunk_kind] : NULL;
}
