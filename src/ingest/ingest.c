#include "ingest/ingest.h"

#include "os/file.h"
#include "os/process.h"

void ingest_init(struct ingest *ingest, struct writer *writer)
{
    struct namer *namer = namer_create();
    *ingest = (struct ingest){
        .writer = writer,
        .notices = {.writer = writer},
        .namer = namer,
        .objects = {.writer = writer, .namer = namer},
    };
}

void ingest_deinit(struct ingest *ingest)
{
    namer_destroy(ingest->namer);
    objects_deinit(&ingest->objects);
    notices_deinit(&ingest->notices);
    id_map_deinit(&ingest->stacks);
}

void ingest_mapping(struct ingest *ingest, struct address_space *space, uint32_t process, uint64_t time,
                    const struct mapping_report *report)
{
    if (report->size == 0 || report->start + report->size < report->start)
        return;
    struct known_object *known = objects_find_mapped(&ingest->objects, report);
    struct mapping mapping = {.start = report->start, .end = report->start + report->size, .known = known};
    mapping.offset = known->kind == OBJECT_GENERATED ? report->start : known->kind == OBJECT_VDSO ? 0 : report->offset;

    uint64_t delta;
    if (known->object && object_is_native(known->object) &&
        object_mapping_delta(known->object, (struct object_offset){mapping.offset}, report->size, &delta)) {
        mapping.can_unwind = true;
        mapping.bias = mapping.start - mapping.offset - delta;
    }
    if (address_space_map(space, mapping, &ingest->objects) && process)
        writer_add_mapping(ingest->writer,
                           (struct mapping_row){process, known->id, time, mapping.start, report->size, mapping.offset});
}

void ingest_scan_mappings(struct ingest *ingest, struct address_space *space, uint32_t process, pid_t tid,
                          uint64_t time)
{
    SCOPED(buffer_deinit) struct buffer maps = {0};
    if (!file_read(&maps, "/proc/%d/maps", tid))
        return;
    struct process_mapping line;
    for (char *text = (char *)buffer_text(&maps); process_next_mapping(&text, &line);) {
        struct mapping_report report = {tid,         line.start, line.end - line.start,
                                        line.offset, line.path,  .inode = line.inode};
        const struct mapping *known = address_space_find(space, (struct run_address){line.start});
        bool is_known = known && known->end >= line.end && strcmp(known->known->path, line.path) == 0;
        if (line.is_executable && !is_known)
            ingest_mapping(ingest, space, process, time, &report);
    }
}

static uint32_t intern_frame(struct ingest *ingest, struct known_object *known, struct object_offset offset)
{
    uint32_t frame = id_map_get(&known->frames, offset.value);
    if (frame != ID_NONE)
        return frame;
    frame = writer_add_frame(ingest->writer, (struct frame_row){known->id, offset.value});
    id_map_set(&known->frames, offset.value, frame);

    if (known->is_from_memory && known->frames.count == 1)
        notices_warn(&ingest->notices,
                     "%s was deleted, replaced or unreadable, and is read from memory, where only its exported "
                     "functions have names",
                     known->path);
    if (known->object || known->kind == OBJECT_KERNEL) {
        namer_request(ingest->namer, frame, known->object, offset);
        /* The first name takes longest, and a short run would end before it is there. */
        if (known->frames.count == 1)
            namer_wake(ingest->namer);
    } else if (known->problem) {
        notices_warn(&ingest->notices, "%s has no names or unwind tables: %s", known->path,
                     error_message(known->problem));
        error_destroy(TAKE(known->problem));
    }
    return frame;
}

uint32_t ingest_frame(struct ingest *ingest, struct address_space *space, struct run_address address)
{
    const struct mapping *mapping = address_space_find(space, address);
    return mapping ? intern_frame(ingest, mapping->known, mapping_offset_of(mapping, address))
                   : ingest_marker(ingest, "[unknown]");
}

uint32_t ingest_kernel_frame(struct ingest *ingest, struct run_address address)
{
    if (!ingest->kernel)
        ingest->kernel = objects_find_abstract(&ingest->objects, OBJECT_KERNEL, MARKER_KERNEL);
    return intern_frame(ingest, ingest->kernel, (struct object_offset){address.value});
}

uint32_t ingest_marker(struct ingest *ingest, const char *name)
{
    return intern_frame(ingest, objects_find_abstract(&ingest->objects, OBJECT_MARKER, name),
                        (struct object_offset){0});
}

uint32_t ingest_stack(struct ingest *ingest, uint32_t parent, uint32_t frame)
{
    uint32_t next = (uint32_t)ingest->stacks.count + 1;
    uint32_t stack = id_map_intern(&ingest->stacks, id_pair(parent, frame), next);
    if (stack == next)
        writer_add_stack(ingest->writer, (struct stack_row){parent, frame});
    return stack;
}

struct error *ingest_flush(struct ingest *ingest)
{
    namer_collect(ingest->namer, &ingest->notices);
    return writer_flush(ingest->writer);
}
