#include "record/recording.h"

#include "os/process.h"
#include "probe/probes.h"

void recording_init(struct recording *recording, struct writer *writer)
{
    *recording = (struct recording){.origin = time_now(), .writer = writer, .tasks.ingest = &recording->ingest};
    ingest_init(&recording->ingest, writer);
    stack_builder_init(&recording->builder, &recording->ingest);
    recording->builder.read_memory = process_read_memory;
    ledger_init(&recording->ledger, &recording->tasks);
    waits_init(&recording->waits, &recording->ingest);
}

void recording_deinit(struct recording *recording)
{
    buffer_deinit(&recording->unveiled);
    ledger_deinit(&recording->ledger);
    tasks_deinit(&recording->tasks);
    stack_builder_deinit(&recording->builder);
    ingest_deinit(&recording->ingest);
}

static void lift_stack(void *veil, uint8_t *bytes, size_t size)
{
    veil_lift_stack(veil, bytes, size);
}

static uint32_t stack_behind_probes(struct recording *recording, struct veil *veil, struct stack_sample sample)
{
    veil->tid = sample.tid;
    bool is_in_probe = veil_lift_registers(veil, &sample.registers, sample.copy);
    recording->unveiled.size = 0;
    buffer_append(&recording->unveiled, sample.copy.bytes.data, sample.copy.bytes.size);
    veil_lift_stack(veil, recording->unveiled.data, recording->unveiled.size);
    sample.copy.bytes = buffer_bytes(&recording->unveiled);
    sample.prepare = lift_stack;
    sample.context = veil;
    uint32_t stack = stack_builder_build(&recording->builder, &sample);
    return is_in_probe ? ingest_stack(&recording->ingest, stack, ingest_marker(&recording->ingest, MARKER_PROBE))
                       : stack;
}

/* A child of fork has its parent's probes, and may not call until it meets one. */
static struct veil *find_veil(struct recording *recording, const struct process *process, uint64_t time)
{
    struct veil *veil = probes_veil(recording->probes, process->pid, recording->origin + time);
    return veil ? veil : probes_veil(recording->probes, process->forked_from, recording->origin + time);
}

uint32_t recording_stack(struct recording *recording, struct thread *thread, uint64_t time,
                         const struct registers *registers, struct stack_window copy)
{
    struct stack_sample sample = {thread->tid, time, *registers, copy, &thread->process->space, &thread->history};
    struct veil *veil = recording->probes ? find_veil(recording, thread->process, time) : NULL;
    return veil ? stack_behind_probes(recording, veil, sample) : stack_builder_build(&recording->builder, &sample);
}

uint32_t recording_flat_stack(struct recording *recording, struct thread *thread, struct run_address pc)
{
    struct ingest *ingest = &recording->ingest;
    notices_warn(&ingest->notices, "%s is a 32-bit program: its functions are named, but not their callers",
                 thread->name);
    return ingest_stack(ingest, ingest_stack(ingest, 0, ingest_marker(ingest, MARKER_TRUNCATED)),
                        ingest_frame(ingest, &thread->process->space, pc));
}
