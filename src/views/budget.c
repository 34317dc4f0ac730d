#include "views/budget.h"

#include "os/file.h"
#include "query/frames.h"
#include "util/function_name.h"
#include "util/string_pool.h"
#include "views/screen.h"

/* A part shows this many details, if each has 1/DETAIL_SHARE of the wall time. */
enum { MAX_DETAILS = 3, DETAIL_SHARE = 100 };

struct detail {
    uint32_t text;
    uint64_t amount;
};

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (strncmp(text, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

/* Whether it merely carries out a wait that its caller asked for. */
static bool is_runtime(struct function_identity function, const char *bare_name)
{
    static const char *const OBJECTS[] = {"libc.so",      "libc-",     "libpthread", "librt", "ld-",
                                          "libstdc++.so", "libc++.so", "libgcc_s",   NULL};
    static const char *const NAMES[] = {"std::", "core::", "alloc::",  "<std::",   "<core::",   "<alloc::",
                                        "__",    "_IO_",   "runtime.", "syscall.", "internal/", NULL};
    return function.object_kind != OBJECT_FILE || starts_with_any(path_base_name(function.object_path), OBJECTS) ||
           starts_with_any(bare_name, NAMES);
}

/* The innermost function of the program's own, or NULL. */
static const char *find_waiter(const struct experiment *experiment, uint32_t stack, struct buffer *name)
{
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    for (; stack; stack = experiment->stacks.items[stack].parent) {
        uint32_t frame = experiment->stacks.items[stack].frame;
        for (uint32_t level = frame_level_count(experiment, frame); level-- > 0;) {
            struct function_identity function = frame_level_function(experiment, frame, level, &scratch);
            if (!is_runtime(function, function_name_in_form(name, function.name, NAME_BARE)))
                return buffer_text(name);
        }
    }
    return NULL;
}

static const char *program_name(const struct experiment *experiment, uint32_t process)
{
    return experiment->programs.items[experiment->processes.items[process].program].name;
}

static const char *innermost_path(const struct experiment *experiment, uint32_t stack)
{
    return experiment->objects.items[experiment->frames.items[experiment->stacks.items[stack].frame].object].path;
}

static bool is_in_sonde(const struct experiment *experiment, uint32_t stack)
{
    const char *path = innermost_path(experiment, stack);
    return strcmp(path, MARKER_PROBE) == 0 || strcmp(path_base_name(path), "libsonde-agent.so") == 0;
}

/* "read in load_config (helper)" */
static void describe_wait(const struct experiment *experiment, const struct budget_item *item, struct buffer *text)
{
    const char *marker = innermost_path(experiment, item->stack);
    if (strcmp(marker, MARKER_PREEMPTED) == 0) {
        buffer_append_text(text, "preempted: ready to run, with no CPU free");
        return;
    }
    if (is_in_sonde(experiment, experiment->stacks.items[item->stack].parent)) {
        buffer_append_text(text, "for sonde, to plan probes or to catch up with them");
        return;
    }
    size_t prefix = strlen(MARKER_SYSCALL_PREFIX);
    if (strncmp(marker, MARKER_SYSCALL_PREFIX, prefix) == 0)
        buffer_append(text, marker + prefix, strcspn(marker + prefix, "]"));
    else
        buffer_append_text(text, marker);

    SCOPED(buffer_deinit) struct buffer name = {0};
    if (find_waiter(experiment, item->stack, &name))
        buffer_format(text, " in %s", buffer_text(&name));
    if (experiment->processes.items[item->process].parent)
        buffer_format(text, " (%s)", program_name(experiment, item->process));
}

static int compare_details(const void *left, const void *right)
{
    const struct detail *a = left;
    const struct detail *b = right;
    return a->amount != b->amount ? COMPARE(b->amount, a->amount) : COMPARE(a->text, b->text);
}

static void add_row(struct table *table, const char *prefix, const char *text, uint64_t amount)
{
    table_add_row(table, (struct cell[]){text_cell(table_keep(table, text)), amount_cell(amount, "ns")});
    vec_push(&table->prefixes, prefix);
}

static void add_details(struct table *table, const struct experiment *experiment, const struct budget *budget,
                        enum budget_part part)
{
    SCOPED(string_pool_deinit) struct string_pool texts = {0};
    SCOPED(buffer_deinit) struct buffer text = {0};
    SCOPED_VEC VEC(struct detail) details = {0};
    vec_for(item, &budget->items) {
        if (item->part != part)
            continue;
        text.size = 0;
        if (part == BUDGET_WAITING)
            describe_wait(experiment, item, &text);
        else
            buffer_append_text(&text, program_name(experiment, item->process));
        uint32_t id = string_pool_intern(&texts, buffer_bytes(&text));
        if (id >= details.count)
            vec_push(&details, (struct detail){id, item->amount});
        else
            details.items[id].amount += item->amount;
    }
    vec_sort(&details, compare_details);
    for (size_t i = 0; i < MIN(details.count, MAX_DETAILS) && details.items[i].amount > budget->wall / DETAIL_SHARE;
         i++)
        add_row(table, "  ", string_pool_text(&texts, details.items[i].text), details.items[i].amount);
}

void budget_table_init(struct table *table, const struct experiment *experiment, const struct budget *budget)
{
    static const struct table_column COLUMNS[] = {
        {"part", "Spent on", 1},
        {"wall", "Wall time", 0, STYLE_SHARE_AND_AMOUNT},
        {0},
    };
    static const char *const NAMES[BUDGET_PART_COUNT] = {"user",     "system",  "on a CPU, but not sampled",
                                                         "children", "waiting", "not recorded"};
    table_init(table, "budget", COLUMNS, UNLIMITED);
    table->whole = budget->wall;
    for (enum budget_part part = 0; part < BUDGET_PART_COUNT; part++) {
        /* Starting and reaping the command leave a little that is not worth a line. */
        if (part == BUDGET_UNRECORDED && budget->parts[part] < MAX(budget->wall / 200, 5 * MILLISECOND))
            continue;
        if (part == BUDGET_UNSAMPLED && budget->parts[part] < budget->wall / 200)
            continue;
        add_row(table, "", NAMES[part], budget->parts[part]);
        add_details(table, experiment, budget, part);
    }
}
