/* The view of resource samples: each one for programs, and for people a timeline and each process's sums. */
#include "views/builders.h"

static const struct {
    const char *key;
    const char *unit;
} RESOURCES[RESOURCE_COUNT] = {
    [RESOURCE_USER_TIME] = {"user_time", "ns"},
    [RESOURCE_SYSTEM_TIME] = {"system_time", "ns"},
    [RESOURCE_MINOR_FAULTS] = {"minor_faults", "count"},
    [RESOURCE_MAJOR_FAULTS] = {"major_faults", "count"},
    [RESOURCE_VOLUNTARY_SWITCHES] = {"voluntary_switches", "count"},
    [RESOURCE_INVOLUNTARY_SWITCHES] = {"involuntary_switches", "count"},
    [RESOURCE_READ_BYTES] = {"read_bytes", "bytes"},
    [RESOURCE_WRITTEN_BYTES] = {"write_bytes", "bytes"},
    [RESOURCE_DISK_READ_BYTES] = {"disk_read_bytes", "bytes"},
    [RESOURCE_DISK_WRITTEN_BYTES] = {"disk_write_bytes", "bytes"},
    [RESOURCE_RSS] = {"rss", "bytes"},
    [RESOURCE_PEAK_RSS] = {"peak_rss", "bytes"},
    [RESOURCE_THREADS] = {"threads", "count"},
};

static struct cell resource_cell(const struct resource_row *row, enum resource resource)
{
    return cell_if_known(row->known & resource_bit(resource),
                         amount_cell(row->values[resource], RESOURCES[resource].unit));
}

static void add_samples(const struct view_request *request, struct document *document)
{
    enum { FIRST_RESOURCE = 4, FILE_COLUMN = FIRST_RESOURCE + RESOURCE_COUNT };
    struct table_column columns[FILE_COLUMN + 2] = {
        {"time"}, {"duration"}, {"pid"}, {"name"}, [FILE_COLUMN] = {"file"}};
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        columns[FIRST_RESOURCE + resource].key = RESOURCES[resource].key;
    struct table *table = view_add_table(request, document, columns);
    vec_for(row, &request->profile->resources) {
        const struct profile_process *process = &request->profile->processes.items[row->process];
        struct cell cells[FILE_COLUMN + 1] = {amount_cell(row->time, "ns"), amount_cell(row->duration, "ns"),
                                              number_cell(process->pid),
                                              text_cell(process->name), [FILE_COLUMN] = text_cell(process->source)};
        for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
            cells[FIRST_RESOURCE + resource] = resource_cell(row, resource);
        table_add_row(table, cells);
    }
}

/* A sample of another process, at the same time. */
static void add_beside(struct resource_row *sum, const struct resource_row *row)
{
    sum->time = row->time;
    sum->duration = MAX(sum->duration, row->duration);
    sum->known |= row->known;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        sum->values[resource] += row->values[resource];
}

/* A later sample of the same processes. Levels keep their highest. */
static void add_after(struct resource_row *sum, const struct resource_row *row)
{
    sum->time = row->time;
    sum->duration += row->duration;
    sum->known |= row->known;
    for (enum resource resource = 0; resource < RESOURCE_FIRST_LEVEL; resource++)
        sum->values[resource] += row->values[resource];
    for (enum resource resource = RESOURCE_FIRST_LEVEL; resource < RESOURCE_COUNT; resource++)
        sum->values[resource] = MAX(sum->values[resource], row->values[resource]);
}

static struct cell sum_cell(const struct resource_row *row, enum resource first, enum resource second)
{
    struct cell cell = resource_cell(row, first);
    cell.number += row->values[second];
    return cell;
}

static void add_timeline_row(struct table *table, const struct resource_row *row)
{
    struct cell cpu = sum_cell(row, RESOURCE_USER_TIME, RESOURCE_SYSTEM_TIME);
    double percent = 100 * (double)cpu.number / (double)MAX(row->duration, 1);
    /* Over less than this, the ticks that the kernel counts in say little. */
    bool has_rate = cell_is_numeric(&cpu) && row->duration >= 50 * MILLISECOND;
    table_add_row(table,
                  (struct cell[]){amount_cell(row->time, "ns"), cell_if_known(has_rate, number_cell((uint64_t)percent)),
                                  resource_cell(row, RESOURCE_USER_TIME), resource_cell(row, RESOURCE_SYSTEM_TIME),
                                  resource_cell(row, RESOURCE_RSS),
                                  sum_cell(row, RESOURCE_MINOR_FAULTS, RESOURCE_MAJOR_FAULTS),
                                  sum_cell(row, RESOURCE_VOLUNTARY_SWITCHES, RESOURCE_INVOLUNTARY_SWITCHES),
                                  resource_cell(row, RESOURCE_READ_BYTES), resource_cell(row, RESOURCE_WRITTEN_BYTES),
                                  resource_cell(row, RESOURCE_THREADS), resource_cell(row, RESOURCE_MAJOR_FAULTS),
                                  resource_cell(row, RESOURCE_INVOLUNTARY_SWITCHES)});
}

static void add_timeline(const struct profile *profile, size_t limit, struct document *document)
{
    static const struct table_column COLUMNS[] = {
        {"time", "Until", 0},
        {"cpu", "CPU%", 1},
        {"user", "User", 2},
        {"system", "System", 3},
        {"rss", "RSS", 4},
        {"faults", "Faults", 5},
        {"switches", "Switches", 6},
        {"read", "Read", 7},
        {"write", "Written", 8},
        {"threads", "Threads", 9},
        {"major", "Major", 10},
        {"preempted", "Preempted", 11},
        {0},
    };
    SCOPED_VEC VEC(struct resource_row) rounds = {0};
    vec_for(row, &profile->resources) {
        if (!rounds.count || vec_last(&rounds)->time != row->time)
            vec_push(&rounds, (struct resource_row){0});
        add_beside(vec_last(&rounds), row);
    }
    struct table *table = document_add_table(document, "timeline", COLUMNS, UNLIMITED);
    size_t step = rounds.count > limit ? (rounds.count - 1) / MAX(limit, 1) + 1 : 1;
    for (size_t first = 0; first < rounds.count; first += step) {
        struct resource_row sum = {0};
        for (size_t i = first; i < MIN(first + step, rounds.count); i++)
            add_after(&sum, &rounds.items[i]);
        add_timeline_row(table, &sum);
    }
    if (step > 1) {
        SCOPED_FREE char *note =
            xformat("A row joins %zu samples, with their highest RSS. --limit 0 shows each.", step);
        table->footnote = table_keep(table, note);
    }
}

static int compare_by_cpu(const void *left, const void *right)
{
    const struct resource_row *a = left;
    const struct resource_row *b = right;
    uint64_t of_a = a->values[RESOURCE_USER_TIME] + a->values[RESOURCE_SYSTEM_TIME];
    uint64_t of_b = b->values[RESOURCE_USER_TIME] + b->values[RESOURCE_SYSTEM_TIME];
    return of_a != of_b ? COMPARE(of_b, of_a) : COMPARE(a->process, b->process);
}

static void add_process_sums(const struct profile *profile, size_t limit, struct document *document)
{
    static const struct table_column COLUMNS[] = {
        {"pid", "PID", 0},       {"user", "User", 1},
        {"system", "System", 2}, {"peak", "Peak RSS", 3},
        {"faults", "Faults", 4}, {"switches", "Switches", 5},
        {"read", "Read", 6},     {"write", "Written", 7},
        {"name", "Program", 8},  {0},
    };
    size_t count = profile->processes.count;
    SCOPED_FREE struct resource_row *sums = xcalloc(count + 1, sizeof *sums);
    vec_for(row, &profile->resources) {
        sums[row->process].process = row->process;
        add_after(&sums[row->process], row);
    }
    qsort(sums, count, sizeof *sums, compare_by_cpu);
    struct table *table = document_add_table(document, "processes", COLUMNS, limit);
    for (const struct resource_row *sum = sums; sum < sums + count; sum++) {
        if (!sum->known)
            continue;
        const struct profile_process *process = &profile->processes.items[sum->process];
        table_add_row(table,
                      (struct cell[]){number_cell(process->pid), resource_cell(sum, RESOURCE_USER_TIME),
                                      resource_cell(sum, RESOURCE_SYSTEM_TIME), resource_cell(sum, RESOURCE_PEAK_RSS),
                                      sum_cell(sum, RESOURCE_MINOR_FAULTS, RESOURCE_MAJOR_FAULTS),
                                      sum_cell(sum, RESOURCE_VOLUNTARY_SWITCHES, RESOURCE_INVOLUNTARY_SWITCHES),
                                      resource_cell(sum, RESOURCE_READ_BYTES),
                                      resource_cell(sum, RESOURCE_WRITTEN_BYTES), text_cell(process->name)});
    }
    if (profile->processes.count > 1)
        table->footnote = "What a descendant used after its last sample is missing here, but not from other views.";
}

struct error *build_resources(const struct view_request *request, struct document *document)
{
    enum { LINES_BETWEEN_TABLES = 4 };
    const struct profile *profile = request->profile;
    if (!request->screen) {
        add_samples(request, document);
        return NULL;
    }
    size_t process_rows = CLAMP(request->limit / 3, 1, MAX(profile->processes.count, 1));
    size_t taken = process_rows + LINES_BETWEEN_TABLES;
    add_timeline(profile, MAX(request->limit, taken) - taken, document);
    add_process_sums(profile, process_rows, document);
    return NULL;
}
