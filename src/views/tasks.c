/* The views of threads and of processes. */
#include "query/facts.h"
#include "views/builders.h"

static int compare_threads(const void *left, const void *right)
{
    const struct profile_thread *a = *(const struct profile_thread *const *)left;
    const struct profile_thread *b = *(const struct profile_thread *const *)right;
    return a->value != b->value ? COMPARE(b->value, a->value) : COMPARE(a, b);
}

static int compare_processes(const void *left, const void *right)
{
    const struct profile_process *a = *(const struct profile_process *const *)left;
    const struct profile_process *b = *(const struct profile_process *const *)right;
    return a->value != b->value ? COMPARE(b->value, a->value) : COMPARE(a, b);
}

/* The columns of struct task_times, which both views end with. */
#define TIME_COLUMNS                        \
    {"cpu", "CPU", 3}, {"wait", "Wait", 4}, \
    {                                       \
        "lifetime", "Lifetime", 5           \
    }

enum { TIME_COLUMN_COUNT = 3 };

/* Text shows no column that is all unknown, and no amount twice. */
static void trim_columns(struct table *table, const struct profile *profile)
{
    struct table_column *total = table->columns;
    while (total->style != STYLE_SHARE_AND_AMOUNT)
        total++;
    for (size_t column = table->width - TIME_COLUMN_COUNT; column < table->width; column++) {
        bool is_known = false;
        for (size_t row = 0; row < table_row_count(table); row++)
            is_known |= cell_is_numeric(&table_row(table, row)[column]);
        if (is_known && strcmp(table->columns[column].key, profile->metric) == 0)
            *total = (struct table_column){total->key, "Share", total->position, STYLE_SHARE};
        if (!is_known)
            table->columns[column].title = NULL;
    }
}

struct error *build_threads(const struct view_request *request, struct document *document)
{
    static const struct table_column COLUMNS[] = {
        {"pid", "PID", 1, STYLE_FAINT},
        {"tid", "TID", 2},
        {"name", "Thread", 6},
        {"self"},
        {"total", "Total", 0, STYLE_SHARE_AND_AMOUNT},
        {"file"},
        TIME_COLUMNS,
        {0},
    };
    const struct profile *profile = request->profile;
    SCOPED_VEC VEC(const struct profile_thread *) order = {0};
    vec_for(thread, &profile->threads)
        vec_push(&order, thread);
    vec_sort(&order, compare_threads);

    struct table *table = view_add_table(request, document, COLUMNS);
    vec_for(item, &order) {
        const struct profile_thread *thread = *item;
        const struct profile_process *process = &profile->processes.items[thread->process];
        struct cell value = amount_cell(thread->value, profile->unit);
        table_add_row(table, (struct cell[]){cell_if_known(process->is_known, number_cell(process->pid)),
                                             cell_if_known(thread->is_known, number_cell(thread->tid)),
                                             text_cell(thread->name), value, value, text_cell(process->source),
                                             time_cell(thread->times.cpu), time_cell(thread->times.wait),
                                             time_cell(thread->times.lifetime)});
    }
    trim_columns(table, profile);
    return NULL;
}

struct error *build_processes(const struct view_request *request, struct document *document)
{
    static const struct table_column COLUMNS[] = {
        {"pid", "PID", 1},
        {"command", "Command", 7},
        {"exit", "Exit", 6},
        {"self"},
        {"total", "Total", 0, STYLE_SHARE_AND_AMOUNT},
        {"file"},
        TIME_COLUMNS,
        {0},
    };
    const struct profile *profile = request->profile;
    SCOPED_VEC VEC(const struct profile_process *) order = {0};
    vec_for(process, &profile->processes)
        vec_push(&order, process);
    vec_sort(&order, compare_processes);

    struct table *table = view_add_table(request, document, COLUMNS);
    vec_for(item, &order) {
        const struct profile_process *process = *item;
        struct cell value = amount_cell(process->value, profile->unit);
        struct cell exit = cell_if_known(process->exit != EXIT_CODE_UNKNOWN, number_cell((uint64_t)process->exit));
        table_add_row(table, (struct cell[]){cell_if_known(process->is_known, number_cell(process->pid)),
                                             command_cell(process->command), exit, value, value,
                                             text_cell(process->source), time_cell(process->times.cpu),
                                             time_cell(process->times.wait), time_cell(process->times.lifetime)});
    }
    trim_columns(table, profile);
    return NULL;
}
