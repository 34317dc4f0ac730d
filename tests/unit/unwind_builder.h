/* A stack builder that knows the mappings of a live process. */
#pragma once

#include "ingest/stack_builder.h"
#include "os/process.h"
#include "scratch.h"

struct rig {
    struct scratch file;
    struct writer *writer;
    struct ingest ingest;
    struct address_space space;
    struct stack_history history;
    struct stack_builder builder;
};

static inline void rig_read(pid_t pid, const char *name, char *text, size_t size)
{
    assert_true(snprintf(text, size, "/proc/%d/%s", pid, name) > 0);
    FILE *file = fopen(text, "re");
    assert_non_null(file);
    text[fread(text, 1, size - 1, file)] = '\0';
    assert_int_equal(fclose(file), 0);
}

static inline void rig_init(struct rig *rig, pid_t pid)
{
    *rig = (struct rig){.file = scratch_create()};
    assert_ok(writer_open(rig->file.path, OUTPUT_REPLACE, &rig->writer));
    ingest_init(&rig->ingest, rig->writer);
    stack_builder_init(&rig->builder, &rig->ingest);
    rig->builder.read_memory = process_read_memory;

    static char maps[1 << 17];
    rig_read(pid, "maps", maps, sizeof maps);
    struct process_mapping line;
    for (char *rest = maps; process_next_mapping(&rest, &line);) {
        struct mapping_report report = {pid,         line.start, line.end - line.start,
                                        line.offset, line.path,  .inode = line.inode};
        if (line.is_executable)
            ingest_mapping(&rig->ingest, &rig->space, 0, 0, &report);
    }
}

static inline void rig_deinit(struct rig *rig)
{
    stack_builder_deinit(&rig->builder);
    stack_history_deinit(&rig->history);
    address_space_clear(&rig->space, &rig->ingest.objects);
    ingest_deinit(&rig->ingest);
    writer_destroy(rig->writer);
    scratch_deinit(&rig->file);
}
