/* What the recorder and its engine share. */
#pragma once

#include "os/time.h"
#include "record/ledger.h"
#include "record/waits.h"

struct recording {
    uint64_t origin; /* on time_now's clock */
    struct writer *writer;
    struct ingest ingest;
    struct stack_builder builder;
    struct tasks tasks;
    struct ledger ledger;
    struct waits waits;
    struct tracer *tracer; /* NULL without probes, like `probes` */
    struct probes *probes;
    struct buffer unveiled; /* a copy of a stack */
    uint64_t samples;
    uint64_t next_flush;
};

static inline uint64_t recording_now(const struct recording *recording)
{
    return time_now() - recording->origin;
}

/* In place: the parts point to one another. */
void recording_init(struct recording *recording, struct writer *writer);
void recording_deinit(struct recording *recording);

/* The ID of a thread's user stack. */
uint32_t recording_stack(struct recording *recording, struct thread *thread, uint64_t time,
                         const struct registers *registers, struct stack_window copy);
/* Likewise for a 32-bit program, whose callers cannot be found. */
uint32_t recording_flat_stack(struct recording *recording, struct thread *thread, struct run_address pc);
