/* The view of locks, and their part of a recording's summary. Contention always comes before other waiting. */
#include "views/locks.h"

#include <inttypes.h>

#include "query/locks.h"
#include "util/function_name.h"
#include "views/builders.h"
#include "views/format.h"

typedef VEC(const struct profile_lock *) lock_list;

const char *lock_kind_name(enum lock_kind kind)
{
    static const char *const NAMES[LOCK_KIND_COUNT] = {"mutex",     "rwlock",  "spinlock", "condition",
                                                       "semaphore", "barrier", "join"};
    return kind < LOCK_KIND_COUNT ? NAMES[kind] : "other";
}

const char *lock_name(struct table *table, const struct lock_stats *stats, const struct profile_lock *lock)
{
    if (lock->symbol)
        return lock->symbol;
    SCOPED(buffer_deinit) struct buffer bare = {0};
    const char *function = function_name_in_form(&bare, stats->frames.items[lock->first_use.own].function, NAME_BARE);
    SCOPED(buffer_deinit) struct buffer name = {0};
    if (lock->kind == LOCK_JOIN)
        buffer_format(&name, "threads joined in %s", function);
    else if (lock->count > 1)
        buffer_format(&name, "%s of them, first used in %s", format_amount(lock->count, "count").text, function);
    else
        buffer_format(&name, "0x%" PRIx64 ", first used in %s", lock->address, function);
    return table_keep(table, buffer_text(&name));
}

struct cell lock_place_cell(struct table *table, const struct lock_frame *frame)
{
    SCOPED_FREE char *place = frame->file ? xformat("%s:%" PRIu32, frame->file, frame->line) : NULL;
    return optional_text_cell(place ? table_keep(table, place) : frame->object);
}

struct cell lock_stack_cell(struct table *table, const struct lock_stats *stats, struct lock_site site)
{
    SCOPED(buffer_deinit) struct buffer names = {0};
    for (uint32_t i = site.first + site.count; i-- > site.first;)
        buffer_append(&names, stats->frames.items[i].function, strlen(stats->frames.items[i].function) + 1);
    return (struct cell){CELL_LIST, site.count, arena_copy(&table->arena, buffer_bytes(&names))};
}

static int compare_locks(const void *left, const void *right)
{
    const struct profile_lock *a = *(const struct profile_lock *const *)left;
    const struct profile_lock *b = *(const struct profile_lock *const *)right;
    if (lock_kind_has_holder(a->kind) != lock_kind_has_holder(b->kind))
        return lock_kind_has_holder(a->kind) ? -1 : 1;
    return a->wait != b->wait ? COMPARE(b->wait, a->wait) : COMPARE(a, b);
}

static lock_list sort_locks(const struct lock_stats *stats)
{
    lock_list order = {0};
    vec_for(lock, &stats->locks)
        if (lock->wait || lock->waits || lock->holders.count)
            vec_push(&order, lock);
    vec_sort(&order, compare_locks);
    return order;
}

static void put_party_cells(struct cell cells[2], struct table *table, const struct lock_stats *stats,
                            const party_list *parties)
{
    cells[0] = cells[1] = (struct cell){CELL_NONE};
    if (parties->count) {
        cells[0] = function_cell(stats->frames.items[parties->items[0].site.own].function);
        cells[1] = lock_stack_cell(table, stats, parties->items[0].site);
    }
}

static void add_rows_for_programs(const struct view_request *request, struct document *document, const lock_list *order)
{
    static const struct table_column COLUMNS[] = {
        {"lock"},   {"kind"},       {"wait"},   {"waits"},        {"longest"}, {"pid"},          {"address"},
        {"symbol"}, {"first_used"}, {"waiter"}, {"waiter_stack"}, {"holder"},  {"holder_stack"}, {0},
    };
    enum { WAITER = 9, HOLDER = 11 };
    const struct lock_stats *stats = &request->profile->locks;
    struct table *table = view_add_table(request, document, COLUMNS);
    vec_for(item, order) {
        const struct profile_lock *lock = *item;
        struct cell cells[COUNT_OF(COLUMNS)] = {
            text_cell(lock_name(table, stats, lock)),
            text_cell(lock_kind_name(lock->kind)),
            time_cell(lock->wait),
            amount_cell(lock->waits, "count"),
            time_cell(lock->longest),
            number_cell(lock->pid),
            cell_if_known(lock->address, number_cell(lock->address)),
            text_cell(lock->symbol),
            function_cell(stats->frames.items[lock->first_use.own].function),
        };
        put_party_cells(cells + WAITER, table, stats, &lock->waiters);
        put_party_cells(cells + HOLDER, table, stats, &lock->holders);
        table_add_row(table, cells);
    }
}

static void add_party_rows(struct table *table, const struct lock_stats *stats, const party_list *parties,
                           const char *prefix, size_t limit)
{
    for (size_t i = 0; i < MIN(parties->count, limit); i++) {
        const struct lock_frame *frame = &stats->frames.items[parties->items[i].site.own];
        struct cell none = {CELL_NONE};
        table_add_row(table, (struct cell[]){time_cell(parties->items[i].time), none, none, none,
                                             lock_place_cell(table, frame), function_cell(frame->function)});
        vec_push(&table->prefixes, prefix);
    }
}

/* Of the locks that have holders, or of all the others. */
struct section {
    bool has_holders;
    size_t locks;
    size_t lines;
    size_t parties; /* of each lock, on each side */
};

static void init_section(struct table *table, const struct lock_stats *stats, const lock_list *order,
                         struct section section)
{
    const struct table_column columns[] = {
        {"wait", section.has_holders ? "Contention" : "Other waiting", 0, STYLE_SHARE_AND_AMOUNT},
        {"waits", "Waits", 1},
        {"longest", "Longest", 2, STYLE_FAINT},
        {"kind", "Kind", 3},
        {"place", "Place", 4, STYLE_FAINT},
        {"lock", section.has_holders ? "Lock" : "For", 5},
        {0},
    };
    table_init(table, "rows", columns, UNLIMITED);
    size_t count = 0;
    vec_for(item, order) {
        const struct profile_lock *lock = *item;
        if (lock_kind_has_holder(lock->kind) != section.has_holders)
            continue;
        table->whole += lock->wait;
        if (count++ >= section.locks || table_row_count(table) >= section.lines) {
            table->left_out++;
            continue;
        }
        struct cell place = lock_place_cell(table, &stats->frames.items[lock->first_use.own]);
        table_add_row(table, (struct cell[]){time_cell(lock->wait), amount_cell(lock->waits, "count"),
                                             time_cell(lock->longest), text_cell(lock_kind_name(lock->kind)),
                                             lock->symbol ? (struct cell){CELL_NONE} : place,
                                             text_cell(lock_name(table, stats, lock))});
        vec_push(&table->prefixes, "");
        add_party_rows(table, stats, &lock->holders, "  held by ", section.parties);
        add_party_rows(table, stats, &lock->waiters, "  awaited by ", lock->kind == LOCK_JOIN ? 0 : section.parties);
    }
}

static void describe(struct buffer *text, const struct lock_stats *stats)
{
    uint64_t times[2] = {0};
    uint64_t waits = 0;
    vec_for(lock, &stats->locks) {
        times[lock_kind_has_holder(lock->kind)] += lock->wait;
        waits += lock_kind_has_holder(lock->kind) ? lock->waits : 0;
    }
    if (times[true])
        buffer_format(text, "%s of contention in %s %s.", format_amount(times[true], "ns").text,
                      format_amount(waits, "count").text, waits == 1 ? "wait" : "waits");
    else
        buffer_append_text(text, "No contention was seen.");
    if (times[false])
        buffer_format(text, " %s of other waiting, for conditions, semaphores, barriers or joins.",
                      format_amount(times[false], "ns").text);
    size_t actual = 0;
    vec_for(deadlock, &stats->deadlocks)
        actual += deadlock->is_actual;
    if (stats->deadlocks.count)
        buffer_format(text, " Deadlocks: %zu actual, %zu potential (--view deadlocks).", actual,
                      stats->deadlocks.count - actual);
}

struct error *build_locks(const struct view_request *request, struct document *document)
{
    enum { PARTIES = 2, LINES_AROUND = 8 };
    const struct lock_stats *stats = &request->profile->locks;
    SCOPED_VEC lock_list order = sort_locks(stats);
    if (!request->screen) {
        add_rows_for_programs(request, document, &order);
        return NULL;
    }
    SCOPED(buffer_deinit) struct buffer text = {0};
    describe(&text, stats);
    vec_push(&document->facts,
             (struct document_fact){"locks", "Locks", text_cell(document_keep(document, buffer_text(&text)))});
    size_t lines = request->has_own_limit ? UNLIMITED : MAX(request->limit, (size_t)2 * LINES_AROUND) - LINES_AROUND;
    init_section(&document->tables[document->table_count++], stats, &order,
                 (struct section){true, request->limit, lines, PARTIES});
    lines = MAX(time_between(table_row_count(&document->tables[0]), lines), LINES_AROUND / 2);
    init_section(&document->tables[document->table_count++], stats, &order,
                 (struct section){false, request->limit, lines, 1});
    return NULL;
}

struct error *summary_print_locks(struct printer *printer, struct experiment *experiment)
{
    enum { TOP_LOCKS = 3 };
    if (!locks_were_recorded(experiment))
        return NULL;
    SCOPED(profile_release) struct profile *profile = NULL;
    TRY(profile_create(experiment, &(struct query){.detail = PROFILE_LOCKS}, &profile));
    SCOPED(buffer_deinit) struct buffer text = {0};
    buffer_append_text(&text, "Locks: ");
    describe(&text, &profile->locks);
    printer_end_line(printer);
    printer_paragraph(printer, INK_PLAIN, 0, buffer_text(&text));

    SCOPED_VEC lock_list order = sort_locks(&profile->locks);
    SCOPED(table_deinit) struct table table;
    init_section(&table, &profile->locks, &order, (struct section){true, TOP_LOCKS, UNLIMITED, 1});
    if (table_row_count(&table))
        printer_table(printer, &table);
    return NULL;
}
