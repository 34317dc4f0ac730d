#include "views/io.h"

#include <inttypes.h>

#include "views/format.h"

enum { SUMMARY_FILES = 5, BAR_WIDTH = 20, HISTOGRAM_LINES = 2, MIN_FILE_ROWS = 5 };

typedef VEC(const struct io_stats *) file_list;

static int compare_files(const void *left, const void *right)
{
    const struct io_stats *a = *(const struct io_stats *const *)left;
    const struct io_stats *b = *(const struct io_stats *const *)right;
    if (a->value != b->value)
        return COMPARE(b->value, a->value);
    return a->time != b->time ? COMPARE(b->time, a->time) : strcmp(a->file, b->file);
}

static const char *kind_of(const char *file)
{
    static const char *const KINDS[][2] = {{"/", "file"},        {"pipe:", "pipe"},   {"tcp:", "socket"},
                                           {"udp:", "socket"},   {"unix:", "socket"}, {"ip:", "socket"},
                                           {"socket:", "socket"}};
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        if (strncmp(file, KINDS[i][0], strlen(KINDS[i][0])) == 0)
            return KINDS[i][1];
    return "other";
}

static struct cell list_cell(struct table *table, enum cell_type type, size_t count, const struct buffer *words)
{
    return (struct cell){type, count, arena_copy(&table->arena, buffer_bytes(words))};
}

/* Up to the last class that is in use. */
static struct cell sizes_cell(struct table *table, const struct io_flow *flow)
{
    size_t count = flow->by_size ? IO_SIZE_CLASSES : 0;
    while (count && !flow->by_size[count - 1])
        count--;
    SCOPED(buffer_deinit) struct buffer words = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_format(&words, "%" PRIu64, flow->by_size[i]);
        buffer_append_byte(&words, '\0');
    }
    return list_cell(table, CELL_NUMBERS, count, &words);
}

static const char *error_name(uint32_t error)
{
    const char *name = strerrorname_np((int)error);
    return name ? name : "unknown";
}

static struct cell errors_cell(struct table *table, const struct io_stats *stats, enum cell_type type)
{
    SCOPED(buffer_deinit) struct buffer words = {0};
    vec_for(known, &stats->by_error) {
        if (type == CELL_NUMBERS)
            buffer_format(&words, "%" PRIu64, known->count);
        else
            buffer_append_text(&words, error_name(known->error));
        buffer_append_byte(&words, '\0');
    }
    return list_cell(table, type, stats->by_error.count, &words);
}

/* A screen is easier to read without its zeros. */
static struct cell sparse_cell(bool is_text, uint64_t number, const char *unit)
{
    return number || !is_text ? amount_cell(number, unit) : (struct cell){CELL_NONE};
}

static void add_file(struct table *table, const struct io_stats *stats, bool is_text)
{
    const struct io_flow *in = &stats->flows[IO_INWARD];
    const struct io_flow *out = &stats->flows[IO_OUTWARD];
    struct cell cells[] = {
        path_cell(stats->file),
        text_cell(kind_of(stats->file)),
        amount_cell(stats->operations, "count"),
        amount_cell(stats->time, "ns"),
        amount_cell(stats->longest, "ns"),
        sparse_cell(is_text, in->calls, "count"),
        sparse_cell(is_text, in->bytes, "bytes"),
        amount_cell(in->time, "ns"),
        sparse_cell(is_text, out->calls, "count"),
        sparse_cell(is_text, out->bytes, "bytes"),
        amount_cell(out->time, "ns"),
        sparse_cell(is_text, stats->syncs, "count"),
        amount_cell(stats->sync_time, "ns"),
        sparse_cell(is_text, stats->errors, "count"),
        errors_cell(table, stats, CELL_LIST),
        errors_cell(table, stats, CELL_NUMBERS),
        number_cell(stats->unfinished),
        sizes_cell(table, in),
        sizes_cell(table, out),
    };
    table_add_row(table, cells);
}

/* All files as one. */
struct totals {
    struct io_stats sum;
    uint64_t by_size[IO_DIRECTIONS][IO_SIZE_CLASSES];
    size_t size_classes; /* in use */
};

static void add_up(const struct profile *profile, struct totals *totals)
{
    *totals = (struct totals){0};
    vec_for(stats, &profile->io) {
        totals->sum.operations += stats->operations;
        totals->sum.time += stats->time;
        totals->sum.syncs += stats->syncs;
        totals->sum.errors += stats->errors;
        totals->sum.unfinished += stats->unfinished;
        for (size_t way = 0; way < IO_DIRECTIONS; way++) {
            totals->sum.flows[way].calls += stats->flows[way].calls;
            totals->sum.flows[way].bytes += stats->flows[way].bytes;
            for (size_t i = 0; stats->flows[way].by_size && i < IO_SIZE_CLASSES; i++)
                totals->by_size[way][i] += stats->flows[way].by_size[i];
        }
    }
    for (size_t i = 0; i < IO_SIZE_CLASSES; i++)
        totals->size_classes += totals->by_size[IO_INWARD][i] || totals->by_size[IO_OUTWARD][i];
}

/* Text leaves out the columns that would say nothing. */
static void fill_files(struct table *table, const struct profile *profile, const struct io_stats *sum, size_t limit,
                       bool is_text)
{
    const struct table_column columns[] = {
        {"file", "File", 9},
        {"kind"},
        {"operations", "Calls", 1},
        {"time", "Time", 0},
        {"longest"},
        {"reads", sum->flows[IO_INWARD].calls ? "Reads" : NULL, 2},
        {"read_bytes", sum->flows[IO_INWARD].calls ? "Read" : NULL, 3},
        {"read_time"},
        {"writes", sum->flows[IO_OUTWARD].calls ? "Writes" : NULL, 4},
        {"write_bytes", sum->flows[IO_OUTWARD].calls ? "Written" : NULL, 5},
        {"write_time"},
        {"syncs", sum->syncs ? "Syncs" : NULL, 6},
        {"sync_time"},
        {"errors", sum->errors ? "Errors" : NULL, 7},
        {"error_names"},
        {"error_counts"},
        {"unfinished"},
        {"read_sizes"},
        {"write_sizes"},
        {0},
    };
    table_init(table, "rows", columns, limit);
    SCOPED_VEC file_list files = {0};
    vec_for(stats, &profile->io)
        vec_push(&files, stats);
    vec_sort(&files, compare_files);
    for (size_t i = 0; i < MIN(files.count, limit); i++)
        add_file(table, files.items[i], is_text);
    table->left_out = files.count - MIN(files.count, limit);
}

static const char *describe_class(struct table *table, size_t size_class)
{
    static const char *const UNITS[] = {"B", "KiB", "MiB", "GiB"};
    size_t power = size_class ? size_class - 1 : 0;
    SCOPED_FREE char *text =
        xformat("%s%u %s", size_class > 1 ? ">= " : "", size_class ? 1U << power % 10 : 0, UNITS[power / 10]);
    return table_keep(table, text);
}

static const char *busiest_file(const struct profile *profile, size_t size_class)
{
    const char *file = NULL;
    uint64_t most = 0;
    vec_for(stats, &profile->io) {
        uint64_t count = 0;
        for (size_t way = 0; way < IO_DIRECTIONS; way++)
            count += stats->flows[way].by_size ? stats->flows[way].by_size[size_class] : 0;
        file = count > most ? stats->file : file;
        most = MAX(most, count);
    }
    return file;
}

static void add_histogram(const struct profile *profile, const struct totals *totals, struct document *document)
{
    static const struct table_column COLUMNS[] = {
        {"size", "Request size", 0},  {"reads", "Reads", 1},
        {"writes", "Writes", 2},      {"bar", " ", 3},
        {"file", "Most often on", 4}, {0},
    };
    struct table *table = document_add_table(document, "sizes", COLUMNS, UNLIMITED);
    const uint64_t *in = totals->by_size[IO_INWARD];
    const uint64_t *out = totals->by_size[IO_OUTWARD];
    uint64_t most = 1;
    for (size_t i = 0; i < IO_SIZE_CLASSES; i++)
        most = MAX(most, in[i] + out[i]);
    for (size_t i = 0; i < IO_SIZE_CLASSES; i++) {
        if (!in[i] && !out[i])
            continue;
        char bar[BAR_WIDTH + 1] = "";
        memset(bar, '#', 1 + (size_t)((BAR_WIDTH - 1) * ((double)(in[i] + out[i]) / (double)most)));
        table_add_row(table, (struct cell[]){text_cell(describe_class(table, i)), sparse_cell(true, in[i], "count"),
                                             sparse_cell(true, out[i], "count"), text_cell(table_keep(table, bar)),
                                             path_cell(busiest_file(profile, i))});
    }
}

/* "Errors: 12 ENOENT, 1 EAGAIN. 1 call never returned." */
static const char *describe_failures(struct table *table, const struct profile *profile, const struct io_stats *sum)
{
    SCOPED_FREE uint64_t *counts = xcalloc(EVENT_ERROR_UNKNOWN + 1, sizeof *counts);
    vec_for(stats, &profile->io)
        vec_for(known, &stats->by_error)
            counts[known->error] += known->count;
    SCOPED(buffer_deinit) struct buffer text = {0};
    for (uint32_t error = 0; error <= EVENT_ERROR_UNKNOWN; error++)
        if (counts[error])
            buffer_format(&text, "%s%s %s", text.size ? ", " : "Errors: ", format_amount(counts[error], "").text,
                          error_name(error));
    buffer_append_text(&text, text.size ? "." : "");
    if (sum->unfinished)
        buffer_format(&text, "%s%s %s not return.", text.size ? " " : "", format_amount(sum->unfinished, "").text,
                      sum->unfinished == 1 ? "call did" : "calls did");
    return text.size ? table_keep(table, buffer_text(&text)) : NULL;
}

struct error *build_io(const struct view_request *request, struct document *document)
{
    struct totals totals;
    add_up(request->profile, &totals);
    size_t limit = request->limit;
    if (request->screen && !request->has_own_limit)
        limit = MAX(limit, MIN_FILE_ROWS + HISTOGRAM_LINES + 1 + totals.size_classes) - HISTOGRAM_LINES - 1 -
                totals.size_classes;
    struct table *table = &document->tables[document->table_count++];
    fill_files(table, request->profile, &totals.sum, limit, request->screen);
    table->footnote = describe_failures(table, request->profile, &totals.sum);
    if (request->screen)
        add_histogram(request->profile, &totals, document);
    return NULL;
}

struct error *summary_print_io(struct printer *printer, struct experiment *experiment)
{
    if (!experiment_find_metric(experiment, "io-time"))
        return NULL;
    SCOPED(profile_release) struct profile *profile = NULL;
    TRY(profile_create(experiment, &(struct query){.detail = PROFILE_IO}, &profile));
    struct totals totals;
    add_up(profile, &totals);
    const struct io_stats *sum = &totals.sum;
    if (!sum->operations)
        return NULL;
    SCOPED(table_deinit) struct table table;
    fill_files(&table, profile, sum, SUMMARY_FILES, true);
    const char *failures = describe_failures(&table, profile, sum);
    SCOPED_FREE char *text = xformat(
        "%s I/O %s took %s: %s read, %s written.%s%s", format_amount(sum->operations, "").text,
        sum->operations == 1 ? "call" : "calls", format_amount(sum->time, "ns").text,
        format_amount(sum->flows[IO_INWARD].bytes, "bytes").text,
        format_amount(sum->flows[IO_OUTWARD].bytes, "bytes").text, failures ? " " : "", failures ? failures : "");
    printer_end_line(printer);
    printer_paragraph(printer, INK_PLAIN, 0, text);
    if (table_row_count(&table))
        printer_table(printer, &table);
    return NULL;
}
