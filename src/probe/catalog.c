#include "probe/catalog.h"

#include <inttypes.h>

#include "os/file.h"
#include "os/time.h"

static const struct hook {
    const char *symbol;
    enum probe_routine routine;
    bool is_for_returns;
} HOOKS[] = {
    {"_dl_debug_state", ROUTINE_LOADER},
    {"execve", ROUTINE_EXECVE},
    {"vfork", ROUTINE_VFORK},
    {"posix_spawn", ROUTINE_VFORK},
    {"posix_spawnp", ROUTINE_VFORK},
    {"longjmp", ROUTINE_LONGJMP, true},
    {"siglongjmp", ROUTINE_LONGJMP, true},
    {"__longjmp_chk", ROUTINE_LONGJMP, true},
    {"_Unwind_ForcedUnwind", ROUTINE_CANCEL, true},
    {"_dl_find_object", ROUTINE_FIND_OBJECT, true},
    {"dl_iterate_phdr", ROUTINE_ITERATE_OBJECTS, true},
};

static const char *const REPLACED[REPLACED_FUNCTIONS] = {[REPLACED_EXECVE] = "execve",
                                                         [REPLACED_EXECVEAT] = "execveat",
                                                         [REPLACED_FEXECVE] = "fexecve",
                                                         [REPLACED_EXIT] = "_exit"};

struct choice {
    struct catalog *catalog;
    struct known_code *code;
    unsigned circumstances;
    struct selection *selection;
    struct id_map site_by_address;
    struct id_map replaced;
    const char *return_obstacle; /* that holds for the whole object */
};

enum prelude_kind site_prelude_kind(enum probe_routine routine)
{
    if (routine == ROUTINE_FIND_OBJECT || routine == ROUTINE_ITERATE_OBJECTS)
        return PRELUDE_REPLACE;
    bool diverts = routine == ROUTINE_TRACE || routine == ROUTINE_TRACE_VALUES || routine == ROUTINE_TIME ||
                   routine >= ROUTINE_FIRST_OF_COLLECTORS;
    return diverts ? PRELUDE_DIVERT : PRELUDE_CALL;
}

static void close_code(struct known_code *code)
{
    if (code->index)
        function_index_destroy(TAKE(code->index));
    object_release(&code->object);
    code->object = NULL;
}

static void destroy_selection(struct selection *selection)
{
    if (selection->plan)
        plan_destroy(selection->plan);
    vec_deinit(&selection->requests);
    vec_deinit(&selection->sites);
    free(selection);
}

void catalog_deinit(struct catalog *catalog)
{
    vec_for(plan, &catalog->private_plans)
        plan_destroy(*plan);
    vec_for(selection, &catalog->selections)
        destroy_selection(*selection);
    vec_for(code, &catalog->by_key) {
        close_code(*code);
        id_map_deinit(&(*code)->probe_by_address);
        free((*code)->path);
        free(*code);
    }
    vec_for(probe, &catalog->probes)
        free(probe->name);
    vec_for(wanted, &catalog->wanted)
        free((char *)wanted->request.pattern);
    vec_deinit(&catalog->private_plans);
    vec_deinit(&catalog->selections);
    vec_deinit(&catalog->by_key);
    vec_deinit(&catalog->probes);
    vec_deinit(&catalog->wanted);
    vec_deinit(&catalog->hooks);
    string_pool_deinit(&catalog->keys);
}

static bool has_values(const struct value_types *values)
{
    return memcmp(values, &(struct value_types){0}, sizeof *values) != 0;
}

/* MAX_VALUE_LISTS if the desk has no such list. */
static size_t find_value_list(const struct catalog *catalog, const struct value_types *values)
{
    for (size_t i = 0; i < catalog->value_list_count; i++)
        if (memcmp(&catalog->settings.values[i], values, sizeof *values) == 0)
            return i;
    return MAX_VALUE_LISTS;
}

void catalog_add(struct catalog *catalog, struct probe_request request)
{
    if (has_values(&request.values) && find_value_list(catalog, &request.values) == MAX_VALUE_LISTS) {
        if (catalog->value_list_count < MAX_VALUE_LISTS)
            catalog->settings.values[catalog->value_list_count++] = request.values;
        else
            request.values = (struct value_types){0};
    }
    catalog->settings.traces_calls |= request.kind == PROBE_TRACE;
    request.pattern = xstrdup(request.pattern);
    vec_push(&catalog->wanted, (struct wanted){request});
    catalog->generation++;
}

bool catalog_remove(struct catalog *catalog, const char *pattern)
{
    size_t before = catalog->wanted.count;
    for (size_t i = before; i-- > 0;) {
        if (strcmp(catalog->wanted.items[i].request.pattern, pattern) == 0) {
            free((char *)catalog->wanted.items[i].request.pattern);
            vec_swap_remove(&catalog->wanted, i);
        }
    }
    catalog->generation++;
    return catalog->wanted.count != before;
}

static struct site *site_of(struct choice *choice, const struct function *function)
{
    struct selection *selection = choice->selection;
    uint32_t index = id_map_intern(&choice->site_by_address, function->address, (uint32_t)selection->sites.count);
    if (index == selection->sites.count) {
        vec_push(&selection->requests, (struct site_request){*function});
        vec_push(&selection->sites, (struct site){ID_NONE, .hook = NO_HOOK});
    }
    return &selection->sites.items[index];
}

/* ID_NONE if there are too many. */
static uint32_t probe_of(struct choice *choice, const struct function *function)
{
    struct catalog *catalog = choice->catalog;
    uint32_t id = id_map_get(&choice->code->probe_by_address, function->address);
    size_t limit = catalog->settings.mode == DESK_TRACES ? MAX_PROBES : MAX_TIMERS;
    if (id != ID_NONE)
        return id;
    if (catalog->probes.count == limit) {
        SCOPED_FREE char *text = xformat("only the first %zu functions are probed: narrow the patterns", limit);
        catalog->listener.on_warning(catalog->listener.context, text);
        return ID_NONE;
    }
    id_map_set(&choice->code->probe_by_address, function->address, (uint32_t)catalog->probes.count);
    vec_push(&catalog->probes, (struct probe){function_display_name(function), choice->code->path, function->address});
    return (uint32_t)catalog->probes.count - 1;
}

static void refuse(struct catalog *catalog, struct probe *probe, const char *reason, bool is_counted)
{
    if (!probe->was_refused)
        catalog->listener.on_refusal(catalog->listener.context, probe, reason, is_counted);
    probe->was_refused = true;
}

static void choose_replaced(struct choice *choice, const struct probe_request *request, uint32_t function, uint32_t id)
{
    bool can_count = choice->catalog->settings.mode == DESK_TRACES;
    if (!can_count || request->kind != PROBE_COUNT)
        refuse(choice->catalog, &choice->catalog->probes.items[id], "sonde's agent stands in for it", can_count);
    if (can_count) {
        choice->selection->probe_count++;
        choice->selection->replaced_plus_one[function] = id + 1;
    }
}

/* Of two requests for one function, that which asks for more holds. */
static void choose(struct choice *choice, const struct probe_request *request, const struct function *function)
{
    struct catalog *catalog = choice->catalog;
    uint32_t id = probe_of(choice, function);
    if (id == ID_NONE)
        return;
    struct probe *probe = &catalog->probes.items[id];
    uint32_t replaced = id_map_get(&choice->replaced, function->address);
    if (replaced != ID_NONE) {
        choose_replaced(choice, request, replaced, id);
        return;
    }
    const char *obstacle = choice->return_obstacle;
    if (!obstacle && request->kind != PROBE_COUNT)
        obstacle = function_return_obstacle(choice->code->index, function);
    if (obstacle && request->kind != PROBE_COUNT)
        refuse(catalog, probe, obstacle, true);

    bool captures = !obstacle && has_values(&request->values);
    enum probe_kind kind = obstacle ? PROBE_COUNT : request->kind;
    enum probe_routine routine = captures              ? ROUTINE_TRACE_VALUES
                                 : kind == PROBE_TRACE ? ROUTINE_TRACE
                                 : kind == PROBE_TIME  ? ROUTINE_TIME
                                                       : ROUTINE_COUNT;
    struct site *site = site_of(choice, function);
    if (site->probe != ID_NONE && site->routine > routine)
        return;
    choice->selection->probe_count += site->probe == ID_NONE;
    choice->selection->needs_stubs |= kind != PROBE_COUNT;
    uint32_t list = captures ? (uint32_t)find_value_list(catalog, &request->values) : 0;
    *site = (struct site){id, routine, list << PROBE_ID_BITS | id, site->hook, site->hook_operand};
    probe->kind = kind;
    probe->values = captures ? request->values : (struct value_types){0};
}

static bool is_part_of_runtime(const struct choice *choice)
{
    const char *name = path_base_name(choice->code->path);
    return (choice->circumstances & IS_STATIC && choice->circumstances & IS_PROGRAM) || strncmp(name, "ld-", 3) == 0 ||
           strncmp(name, "libc.", 5) == 0 || strncmp(name, "libc-", 5) == 0 || strncmp(name, "libgcc_s.", 9) == 0;
}

static void choose_hooks(struct choice *choice)
{
    struct function_index *index = choice->code->index;
    bool is_preloaded = choice->circumstances & IS_PRELOADED;
    bool probes_returns = choice->catalog->settings.mode != DESK_TRACES || choice->catalog->hooks.count;
    vec_for(wanted, &choice->catalog->wanted)
        probes_returns |= wanted->request.kind != PROBE_COUNT;

    struct function function;
    for (const struct hook *hook = HOOKS; hook < HOOKS + COUNT_OF(HOOKS); hook++) {
        bool is_wanted = hook->routine == ROUTINE_EXECVE ? !is_preloaded : probes_returns || !hook->is_for_returns;
        if (is_wanted && function_index_find(index, hook->symbol, &function))
            site_of(choice, &function)->hook = hook->routine;
    }
    for (size_t i = 0; is_preloaded && i < COUNT_OF(REPLACED); i++)
        if (function_index_find(index, REPLACED[i], &function))
            id_map_set(&choice->replaced, function.address, (uint32_t)i);
    if (choice->circumstances & IS_STATIC && choice->circumstances & IS_PROGRAM &&
        !function_index_find(index, "main", &function) && !function_index_find(index, "runtime.main", &function))
        choice->return_obstacle = "without symbols, a static program's unwinder or moving stacks cannot be seen to";
}

/* In Go and the like, a function of the same name is something else. */
static void choose_collectors_hooks(struct choice *choice)
{
    struct function function;
    vec_for(hook, &choice->catalog->hooks) {
        if ((!hook->is_anywhere && !is_part_of_runtime(choice)) || choice->return_obstacle ||
            (hook->companion && !function_index_find(choice->code->index, hook->companion, &function)) ||
            !function_index_find(choice->code->index, hook->symbol, &function))
            continue;
        struct site *site = site_of(choice, &function);
        if (site->hook != NO_HOOK)
            continue;
        site->hook = hook->routine;
        site->hook_operand = hook->operand;
        choice->selection->probe_count++;
        choice->selection->needs_stubs = true;
    }
    if (choice->selection->probe_count && function_index_find(choice->code->index, "__errno_location", &function))
        choice->selection->errno_location = function.address;
}

static void warn_of_unhooked_program(const struct choice *choice)
{
    bool is_go = function_index_has_go(choice->code->index);
    if (!is_go && !choice->return_obstacle)
        return;
    SCOPED_FREE char *text =
        xformat("%s is %s, so --heap, --locks and --io do not see what it does", choice->code->path,
                is_go ? "written in Go, which bypasses the C library" : "a static program without symbols");
    choice->catalog->listener.on_warning(choice->catalog->listener.context, text);
}

static void size_preludes(struct selection *selection)
{
    for (size_t i = 0; i < selection->sites.count; i++) {
        struct site *site = &selection->sites.items[i];
        struct site_request *request = &selection->requests.items[i];
        site->counts_in_line = site->hook == NO_HOOK && site->probe != ID_NONE && site->routine == ROUTINE_COUNT &&
                               selection->probe_count <= MAX_COUNTERS_IN_LINE;
        if (site->hook != NO_HOOK)
            request->prelude_size += (uint32_t)prelude_size(site_prelude_kind(site->hook));
        if (site->counts_in_line)
            *request = (struct site_request){request->function, COUNTER_SIZE, COUNTER_ENTRY};
        else if (site->probe != ID_NONE)
            request->prelude_size += (uint32_t)prelude_size(site_prelude_kind(site->routine));
        const uint64_t words[] = {request->function.address, id_pair(site->routine, site->operand),
                                  id_pair(site->hook, site->hook_operand)};
        for (size_t at = 0; at < COUNT_OF(words); at++)
            selection->key = (selection->key ^ selection->key >> 32 ^ words[at]) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    }
}

static struct selection *make_selection(struct catalog *catalog, struct known_code *code, unsigned circumstances)
{
    struct selection *selection = xcalloc(1, sizeof *selection);
    selection->code = code;
    struct choice choice = {catalog, code, circumstances, selection};
    if (is_part_of_runtime(&choice))
        choose_hooks(&choice);
    choose_collectors_hooks(&choice);
    if (catalog->hooks.count && circumstances & IS_PROGRAM)
        warn_of_unhooked_program(&choice);
    SCOPED_VEC function_list found = {0};
    vec_for(wanted, &catalog->wanted) {
        found.count = 0;
        function_index_match(code->index, wanted->request.pattern, circumstances & IS_PROGRAM, &found);
        wanted->has_matched |= found.count > 0;
        vec_for(function, &found)
            choose(&choice, &wanted->request, function);
    }
    id_map_deinit(&choice.site_by_address);
    id_map_deinit(&choice.replaced);
    if (!selection->sites.count) {
        destroy_selection(selection);
        return NULL;
    }
    size_preludes(selection);
    selection->plan = plan_create(code->index, selection->requests.items, selection->requests.count,
                                  (struct plan_options){catalog->allows_traps});
    vec_push(&catalog->selections, selection);
    return selection;
}

static struct known_code *find_code(struct catalog *catalog, const struct mapping_report *report)
{
    struct stat status = {0};
    if (!mapped_file_status(report, &status))
        status = (struct stat){0};
    SCOPED_FREE char *key = xformat("%" PRIu64 " %" PRIu64 " %lld %s", report->inode, timespec_to_time(status.st_mtim),
                                    (long long)status.st_size, report->path);
    uint32_t id = string_pool_intern(&catalog->keys, text_bytes(key));
    if (id == catalog->by_key.count) {
        vec_push(&catalog->by_key, xcalloc(1, sizeof(struct known_code)));
        struct known_code *code = catalog->by_key.items[id];
        code->report = *report;
        code->report.path = code->path = xstrdup(report->path);
    }
    return catalog->by_key.items[id];
}

static struct wire_range link_range(struct module_range range)
{
    return (struct wire_range){range.address, range.bytes.size};
}

static void describe(struct known_code *code, const struct mapping_report *report)
{
    uint64_t delta;
    if (!object_is_native(code->object) ||
        !object_mapping_delta(code->object, (struct object_offset){report->offset}, report->size, &delta))
        return;
    const struct unwind_module *module = object_unwind_module(code->object);
    code->module =
        (struct wire_module){.bias = -delta, .entry = module->entry, .frames = link_range(module->eh_frame.frames)};
    if (cfi_has_search_table(&module->eh_frame))
        code->module.frames_header = link_range(module->eh_frame.header);
    _Static_assert(COUNT_OF(code->module.code) == COUNT_OF(module->code), "the agent is told of every segment");
    for (size_t i = 0; i < COUNT_OF(module->code); i++)
        code->module.code[i] = link_range(module->code[i]);
}

bool catalog_describe(struct catalog *catalog, const struct mapping_report *report, struct wire_module *module)
{
    *module = find_code(catalog, report)->module;
    module->mapping = report->start;
    module->bias += report->start - report->offset;
    return module->code[0].size;
}

static bool open_code(struct catalog *catalog, struct known_code *code, const struct mapping_report *report)
{
    bool is_partial;
    SCOPED(error_release)
    struct error *err = code->object ? NULL : mapped_file_open(report, &code->object, &is_partial);
    if (err) {
        SCOPED_FREE char *text = xformat("%s has no probes: %s", report->path, error_message(err));
        if (!strstr(report->path, "/memfd:") && strncmp(report->path, "/dev/", 5) != 0)
            catalog->listener.on_warning(catalog->listener.context, text);
    } else if (!code->index) {
        code->index = function_index_create(code->object, code->path);
        if (catalog->hooks.count)
            describe(code, report);
    }
    return !err;
}

const struct selection *catalog_select(struct catalog *catalog, const struct mapping_report *report,
                                       unsigned circumstances)
{
    struct known_code *code = find_code(catalog, report);
    if (code->generation != catalog->generation)
        code->decided = 0;
    code->generation = catalog->generation;
    code->is_program |= circumstances & IS_PROGRAM;
    if (code->decided >> circumstances & 1)
        return code->selections[circumstances];

    bool was_open = code->object;
    code->decided |= 1U << circumstances;
    code->selections[circumstances] =
        open_code(catalog, code, report) ? make_selection(catalog, code, circumstances) : NULL;
    if (!code->selections[circumstances] && !was_open)
        close_code(code);
    return code->selections[circumstances];
}

const struct plan *catalog_replan(struct catalog *catalog, const struct selection *selection,
                                  const struct plan *earlier)
{
    SCOPED_VEC address_list kept = {0};
    plan_list_returns(earlier, &kept);
    struct plan *plan = plan_create(selection->code->index, selection->requests.items, selection->requests.count,
                                    (struct plan_options){catalog->allows_traps, kept.items, kept.count});
    vec_push(&catalog->private_plans, plan);
    return plan;
}
