/* The view of deadlocks, and the report of one while the program hangs. */
#include <inttypes.h>

#include "views/builders.h"
#include "views/format.h"
#include "views/locks.h"

enum { MAX_DEPTH = 16, MAX_DEPTH_OF_HOLD = 4 };

typedef VEC(const struct deadlock *) deadlock_list;

static int compare_deadlocks(const void *left, const void *right)
{
    const struct deadlock *a = *(const struct deadlock *const *)left;
    const struct deadlock *b = *(const struct deadlock *const *)right;
    return a->is_actual != b->is_actual ? COMPARE(b->is_actual, a->is_actual) : COMPARE(a, b);
}

static void add_rows_for_programs(struct table *table, const struct lock_stats *stats, const struct deadlock *deadlock,
                                  size_t number)
{
    for (uint32_t i = 0; i < deadlock->part_count; i++) {
        const struct deadlock_part *part = &stats->parts.items[deadlock->first_part + i];
        const struct profile_lock *lock = &stats->locks.items[part->lock];
        const struct lock_frame *frame = &stats->frames.items[part->site.own];
        table_add_row(
            table, (struct cell[]){number_cell(number), text_cell(deadlock->is_actual ? "actual" : "potential"),
                                   time_cell(deadlock->time), number_cell(deadlock->pid), number_cell(part->tid),
                                   text_cell(part->thread), text_cell(part->role == DEADLOCK_HOLDS ? "holds" : "wants"),
                                   text_cell(lock_name(table, stats, lock)), text_cell(lock_kind_name(lock->kind)),
                                   function_cell(frame->function), text_cell(frame->file),
                                   cell_if_known(frame->line, number_cell(frame->line)),
                                   lock_stack_cell(table, stats, part->site)});
    }
}

static void add_line(struct table *table, struct cell place, const char *prefix, struct cell text)
{
    table_add_row(table, (struct cell[]){place, text});
    vec_push(&table->prefixes, prefix);
}

PRINTF_LIKE(3) static void say(struct table *table, const char *prefix, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    add_line(table, (struct cell){CELL_NONE}, prefix, text_cell(table_keep(table, text)));
}

/* The frames outward of main, or of a thread's start, say nothing. */
static void add_stack(struct table *table, const struct lock_stats *stats, struct lock_site site, uint32_t depth)
{
    for (uint32_t i = site.own; i < MIN(site.first + site.count, site.own + depth); i++) {
        const struct lock_frame *frame = &stats->frames.items[i];
        if (i > site.own && (i > site.last_own || strcmp(frame->function, "start_thread") == 0))
            return;
        add_line(table, lock_place_cell(table, frame), i == site.own ? "      in " : "      from ",
                 function_cell(frame->function));
        if (strcmp(frame->function, "main") == 0)
            return;
    }
}

static void add_lines(struct table *table, const struct lock_stats *stats, const struct deadlock *deadlock)
{
    static const char *const VERBS[DEADLOCK_ROLE_COUNT] = {"holds", "waits for", "takes"};
    const struct deadlock_part *parts = stats->parts.items + deadlock->first_part;
    say(table, "", "%s in process %" PRIu32 ", at %s", deadlock->is_actual ? "Actual deadlock" : "Potential deadlock",
        deadlock->pid, format_amount(deadlock->time, "ns").text);
    for (uint32_t i = 0; i < deadlock->part_count; i++) {
        const struct profile_lock *lock = &stats->locks.items[parts[i].lock];
        if (i == 0 || parts[i - 1].role != DEADLOCK_HOLDS)
            say(table, "  ", "thread %" PRIu32 " (%s)", parts[i].tid, parts[i].thread);
        if (lock->kind == LOCK_JOIN)
            say(table, "    ", "waits for thread %" PRIu32 " to end", parts[(i + 1) % deadlock->part_count].tid);
        else
            say(table, "    ", "%s %s %s", VERBS[parts[i].role], lock_kind_name(lock->kind),
                lock_name(table, stats, lock));
        add_stack(table, stats, parts[i].site, parts[i].role == DEADLOCK_HOLDS ? MAX_DEPTH_OF_HOLD : MAX_DEPTH);
    }
}

static const struct table_column LINE_COLUMNS[] = {{"place", "Place", 0, STYLE_FAINT}, {"line", "Deadlock", 1}, {0}};

struct error *build_deadlocks(const struct view_request *request, struct document *document)
{
    enum { LINES_OF_ONE = 10 };
    static const struct table_column COLUMNS[] = {
        {"deadlock"}, {"kind"},      {"time"},     {"pid"},    {"tid"},  {"thread"}, {"action"},
        {"lock"},     {"lock_kind"}, {"function"}, {"source"}, {"line"}, {"stack"},  {0},
    };
    const struct lock_stats *stats = &request->profile->locks;
    SCOPED_VEC deadlock_list order = {0};
    vec_for(deadlock, &stats->deadlocks)
        vec_push(&order, deadlock);
    vec_sort(&order, compare_deadlocks);
    size_t limit = request->screen && !request->has_own_limit ? MAX(request->limit / LINES_OF_ONE, 3) : request->limit;
    struct table *table = document_add_table(document, "rows", request->screen ? LINE_COLUMNS : COLUMNS, UNLIMITED);
    table->left_out = order.count - MIN(order.count, limit);
    for (size_t i = 0; i < MIN(order.count, limit); i++) {
        if (request->screen && i)
            add_line(table, (struct cell){CELL_NONE}, "", (struct cell){CELL_NONE});
        if (request->screen)
            add_lines(table, stats, order.items[i]);
        else
            add_rows_for_programs(table, stats, order.items[i], i + 1);
    }
    if (request->screen && !order.count)
        vec_push(&document->facts,
                 (struct document_fact){"deadlocks", "Deadlocks", text_cell("None was seen, actual or potential.")});
    return NULL;
}

struct error *deadlock_print(FILE *out, const char *path, uint32_t number)
{
    SCOPED(profile_release) struct profile *profile = NULL;
    TRY(profile_load(&path, 1, &(struct query){.detail = PROFILE_DEADLOCKS}, &profile));
    SCOPED(table_deinit) struct table table;
    table_init(&table, "rows", LINE_COLUMNS, UNLIMITED);
    vec_for(deadlock, &profile->locks.deadlocks)
        if (deadlock->number == number)
            add_lines(&table, &profile->locks, deadlock);
    if (!table_row_count(&table))
        return error_create("%s does not have it yet", path);
    struct screen screen = screen_of(fileno(out));
    SCOPED(printer_deinit) struct printer printer = {out, &screen};
    printer_table(&printer, &table);
    return NULL;
}
