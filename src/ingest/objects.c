#include "ingest/objects.h"

#include "os/time.h"
#include "util/buffer.h"

/* Enough that a build's tools and their libraries stay open between uses. */
enum { MAX_IDLE_OBJECTS = 96 };

void objects_deinit(struct objects *objects)
{
    vec_for(entry, &objects->by_key) {
        struct known_object *known = *entry;
        if (known->object)
            object_destroy(known->object);
        error_destroy(known->problem);
        id_map_deinit(&known->frames);
        free(known->path);
        free(known);
    }
    vec_deinit(&objects->by_key);
    vec_deinit(&objects->idle);
    string_pool_deinit(&objects->keys);
}

/* The entry for what `row` and `inode` identify. A new one has no ID yet. */
static struct known_object *entry_for(struct objects *objects, const struct object_row *row, uint64_t inode)
{
    SCOPED(buffer_deinit) struct buffer key = {0};
    const uint64_t numbers[] = {row->kind, row->size, row->modified, inode, row->path.size};
    buffer_append(&key, numbers, sizeof numbers);
    buffer_append(&key, row->path.data, row->path.size);
    buffer_append(&key, row->build_id.data, row->build_id.size);

    uint32_t index = string_pool_intern(&objects->keys, buffer_bytes(&key));
    if (index == objects->by_key.count) {
        struct known_object *known = xcalloc(1, sizeof *known);
        known->kind = row->kind;
        known->path = xmemdup(row->path.data, row->path.size);
        vec_push(&objects->by_key, known);
    }
    return objects->by_key.items[index];
}

static struct known_object *ensure_row(struct objects *objects, struct known_object *known, struct object_row row)
{
    if (known->id)
        return known;
    if (known->object)
        row.build_id = object_build_id(known->object);
    known->id = writer_add_object(objects->writer, row);
    return known;
}

struct known_object *objects_find_abstract(struct objects *objects, enum object_kind kind, const char *name)
{
    struct object_row row = {.kind = kind, .path = text_bytes(name)};
    return ensure_row(objects, entry_for(objects, &row, 0), row);
}

/* 32-bit processes share a vDSO of their own, of which only they have a copy. */
static struct known_object *find_vdso32(struct objects *objects, const struct mapping_report *report)
{
    struct object_row row = {.kind = OBJECT_VDSO, .path = text_bytes("[vdso32]")};
    struct known_object *known = entry_for(objects, &row, 0);
    if (!known->object && !mapped_image_open(report, known->path, &known->object))
        return objects_find_abstract(objects, OBJECT_GENERATED, known->path);
    return ensure_row(objects, known, row);
}

static struct known_object *find_vdso(struct objects *objects, const struct mapping_report *report)
{
    if (report->start <= UINT32_MAX)
        return find_vdso32(objects, report);
    struct object_row row = {.kind = OBJECT_VDSO, .path = text_bytes(report->path)};
    struct known_object *known = entry_for(objects, &row, 0);
    if (!known->object && !known->problem)
        known->problem = object_open_vdso(&known->object);
    return ensure_row(objects, known, row);
}

static struct known_object *find_file(struct objects *objects, const struct mapping_report *report)
{
    struct object_row row = {.kind = OBJECT_FILE, .path = text_bytes(report->path), .build_id = report->build_id};
    struct stat status;
    if (!report->build_id.size && mapped_file_status(report, &status)) {
        row.size = (uint64_t)status.st_size;
        row.modified = timespec_to_time(status.st_mtim);
    }
    struct known_object *known = entry_for(objects, &row, report->inode);
    if (!known->object) {
        error_destroy(known->problem);
        known->problem = mapped_file_open(report, &known->object, &known->is_from_memory);
    }
    /* Runtimes map their generated code from a memfd when they keep writing and executing apart. */
    if (!known->object && !report->build_id.size && strncmp(report->path, "/memfd:", strlen("/memfd:")) == 0)
        return objects_find_abstract(objects, OBJECT_GENERATED, "[generated]");
    return ensure_row(objects, known, row);
}

static bool is_anonymous(const char *path)
{
    static const char *const PREFIXES[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++)
        if (strncmp(path, PREFIXES[i], strlen(PREFIXES[i])) == 0)
            return true;
    return path[0] != '/';
}

static char *without_deletion_mark(const char *path)
{
    static const char MARK[] = " (deleted)";
    size_t length = strlen(path);
    bool is_marked = length > strlen(MARK) && strcmp(path + length - strlen(MARK), MARK) == 0;
    return xmemdup(path, length - (is_marked ? strlen(MARK) : 0));
}

struct known_object *objects_find_mapped(struct objects *objects, const struct mapping_report *report)
{
    if (strcmp(report->path, "[vdso]") == 0)
        return find_vdso(objects, report);
    if (is_anonymous(report->path))
        return objects_find_abstract(objects, OBJECT_GENERATED, "[generated]");
    SCOPED_FREE char *path = without_deletion_mark(report->path);
    struct mapping_report file = *report;
    file.path = path;
    return find_file(objects, &file);
}

void objects_retain(struct objects *objects, struct known_object *known)
{
    if (known->users++ > 0)
        return;
    for (size_t i = 0; i < objects->idle.count; i++)
        if (objects->idle.items[i] == known)
            vec_swap_remove(&objects->idle, i);
}

static void close_longest_idle(struct objects *objects)
{
    size_t oldest = 0;
    for (size_t i = 1; i < objects->idle.count; i++)
        if (objects->idle.items[i]->idle_since < objects->idle.items[oldest]->idle_since)
            oldest = i;
    struct known_object *known = objects->idle.items[oldest];
    namer_retire(objects->namer, TAKE(known->object));
    vec_swap_remove(&objects->idle, oldest);
}

void objects_release(struct objects *objects, struct known_object *known)
{
    if (--known->users > 0 || !known->object)
        return;
    known->idle_since = objects->releases++;
    vec_push(&objects->idle, known);
    if (objects->idle.count > MAX_IDLE_OBJECTS)
        close_longest_idle(objects);
}
