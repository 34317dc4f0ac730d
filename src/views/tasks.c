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

struct error *build_threads(const struct view_request *request, struct document *document)
{
    static const struct table_column COLUMNS[] = {
        {"pid", "PID", 1},
        {"tid", "TID", 2},
        {"name", "Thread", 3},
        {"self"},
        {"total", "Total", 0, STYLE_SHARE_AND_AMOUNT},
        {"file"},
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
                                             text_cell(thread->name), value, value, text_cell(process->source)});
    }
    return NULL;
}

struct error *build_processes(const struct view_request *request, struct document *document)
{
    static const struct table_column COLUMNS[] = {
        {"pid", "PID", 1},
        {"command", "Command", 3},
        {"exit", "Exit", 2},
        {"self"},
        {"total", "Total", 0, STYLE_SHARE_AND_AMOUNT},
        {"file"},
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
        table_add_row(table,
                      (struct cell[]){cell_if_known(process->is_known, number_cell(process->pid)),
                                      text_cell(process->command), exit, value, value, text_cell(process->source)});
    }
    return NULL;
}
