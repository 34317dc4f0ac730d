#include "record/recording.h"

#include "os/process.h"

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
    ledger_deinit(&recording->ledger);
    tasks_deinit(&recording->tasks);
    stack_builder_deinit(&recording->builder);
    ingest_deinit(&recording->ingest);
}

uint32_t recording_stack(struct recording *recording, struct thread *thread, uint64_t time,
                         const struct registers *registers, struct stack_window copy)
{
    struct stack_sample sample = {thread->tid, time, *registers, copy, &thread->process->space, &thread->history};
    return stack_builder_build(&recording->builder, &sample);
}

uint32_t recording_flat_stack(struct recording *recording, struct thread *thread, struct run_address pc)
{
    struct ingest *ingest = &recording->ingest;
    notices_warn(&ingest->notices, "%s is a 32-bit program: its functions are named, but not their callers",
                 thread->name);
    return ingest_stack(ingest, ingest_stack(ingest, 0, ingest_marker(ingest, MARKER_TRUNCATED)),
                        ingest_frame(ingest, &thread->process->space, pc));
}
