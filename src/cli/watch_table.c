#include "cli/watch_table.h"

#include <errno.h>

#include "cli/redraw.h"
#include "os/file.h"
#include "views/format.h"

enum { LINES_AROUND_ROWS = 9, RECENT_CPU_COLUMN = 10 };

/* Those from `calls_per_second` on are about the time since the reading before. */
static const struct table_column COLUMNS[] = {
    {"time"},
    {"function", "Function", 8},
    {"object", "Object", 7, STYLE_FAINT},
    {"calls", "Calls", 5},
    {"wall", "Total", 6},
    {"cpu"},
    {"longest", "Longest", 4},
    {"running"},
    {"calls_per_second", "Calls/s", 0},
    {"recent_wall", "Wall", 1, STYLE_SHARE},
    {"recent_cpu", "CPU", 2, STYLE_SHARE},
    {"latency", "Latency", 3},
    {0},
};

struct row {
    const struct probe *probe;
    struct meter_sums now;
    struct meter_sums before;
};

typedef VEC(struct row) row_list;

void watch_table_deinit(struct watch_table *table)
{
    vec_deinit(&table->sums);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    const uint64_t keys[][2] = {{a->now.wall - a->before.wall, b->now.wall - b->before.wall},
                                {a->now.wall, b->now.wall},
                                {a->now.calls, b->now.calls}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return COMPARE(keys[i][1], keys[i][0]);
    return COMPARE(a->probe, b->probe);
}

static void list_rows(struct watch_table *self, const struct watch_reading *reading, row_list *rows)
{
    vec_resize(&self->sums, reading->count);
    for (size_t id = 0; id < reading->count; id++) {
        if (reading->probes[id].was_placed)
            vec_push(rows, (struct row){&reading->probes[id], reading->sums[id], self->sums.items[id]});
        self->sums.items[id] = reading->sums[id];
    }
    vec_sort(rows, compare_rows);
}

/* Only CSV has the time in each row. */
static void add_row(const struct watch_table *self, struct table *table, const struct row *row, uint64_t time)
{
    bool is_timed = row->probe->kind != PROBE_COUNT;
    bool has_cpu = is_timed && self->shows_cpu;
    uint64_t calls = row->now.calls - row->before.calls;
    uint64_t wall = row->now.wall - row->before.wall;
    uint64_t finished = row->now.finished - row->before.finished;
    uint64_t latency = (row->now.finished_wall - row->before.finished_wall) / MAX(finished, 1);
    const struct cell cells[] = {
        amount_cell(time, "ns"),
        function_cell(row->probe->name),
        text_cell(path_base_name(row->probe->path)),
        amount_cell(row->now.calls, "count"),
        cell_if_known(is_timed, amount_cell(row->now.wall, "ns")),
        cell_if_known(has_cpu, amount_cell(row->now.cpu, "ns")),
        cell_if_known(is_timed && row->now.calls, amount_cell(row->now.longest, "ns")),
        cell_if_known(is_timed, number_cell(row->now.running)),
        amount_cell(share_of(calls, SECOND, table->whole), "count"),
        cell_if_known(is_timed, amount_cell(wall, "ns")),
        cell_if_known(has_cpu, amount_cell(row->now.cpu - row->before.cpu, "ns")),
        cell_if_known(is_timed && finished, amount_cell(latency, "ns")),
    };
    table_add_row(table, cells + (self->presentation.format != FORMAT_CSV));
}

static void choose_columns(const struct watch_table *self, struct table_column columns[COUNT_OF(COLUMNS)])
{
    memcpy(columns, COLUMNS, sizeof COLUMNS);
    if (self->shows_cpu)
        return;
    for (size_t i = 0; i < COUNT_OF(COLUMNS); i++)
        columns[i].position -= columns[i].position > COLUMNS[RECENT_CPU_COLUMN].position;
    columns[RECENT_CPU_COLUMN].title = NULL;
}

static void render(struct watch_table *self, const struct watch_reading *reading,
                   const struct presentation *presentation)
{
    struct table_column columns[COUNT_OF(COLUMNS)];
    choose_columns(self, columns);
    SCOPED_VEC row_list rows = {0};
    list_rows(self, reading, &rows);

    SCOPED(document_deinit) struct document document = {0};
    SCOPED_FREE char *heading = xformat("sonde watch: %s, %zu function%s", format_amount(reading->time, "ns").text,
                                        rows.count, rows.count == 1 ? "" : "s");
    document.heading = heading;
    if (presentation->format == FORMAT_JSON)
        vec_push(&document.facts, (struct document_fact){"time", NULL, amount_cell(reading->time, "ns")});
    size_t screenful = MAX(presentation->screen.height, LINES_AROUND_ROWS + 1) - LINES_AROUND_ROWS;
    struct table *table = document_add_table(&document, "rows", columns + (presentation->format != FORMAT_CSV),
                                             presentation_limit(presentation, screenful));
    table->whole = reading->time - self->time;
    vec_for(row, &rows)
        add_row(self, table, row, reading->time);
    presentation_print(presentation, &document);
}

struct error *watch_table_print(void *table, const struct watch_reading *reading)
{
    struct watch_table *self = table;
    FILE *out = self->presentation.out;
    SCOPED_FREE char *frame = NULL;
    size_t size;
    struct presentation presentation = self->presentation;
    presentation.screen = screen_of(fileno(out));
    presentation.is_one_line = true;
    if (!(presentation.out = open_memstream(&frame, &size)))
        return error_from_errno(errno, "cannot draw the table");
    render(self, reading, &presentation);
    fclose(presentation.out);

    bool is_first = self->time == 0;
    self->time = reading->time;
    if (self->is_in_place) {
        redraw_on_top(out, frame, &self->lines, MAX(presentation.screen.height, 2) - 1);
    } else if (presentation.format == FORMAT_CSV) {
        fputs(is_first ? frame : frame + strcspn(frame, "\n") + 1, out);
    } else {
        fprintf(out, "%s%s", !is_first && presentation.format == FORMAT_TEXT ? "\n" : "", frame);
    }
    return fflush(out) != 0 || ferror(out) ? error_from_errno(errno, "cannot write the readings") : NULL;
}
