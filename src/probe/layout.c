#include "probe/layout.h"

/* A function such as malloc can be called from tens of thousands of places. */
enum { MIN_STUBS = 1 << 15, MAX_STUBS = 1 << 20, STUBS_PER_PROBE = 16 };

struct reviser {
    const struct revision_request *request;
    struct revision *revision;
    struct survey survey;
    found_regions found;
    address_list free_island_pages; /* mapped already, and of regions that are not in use */
    struct buffer writes;
    size_t probes_with_stubs;
};

void layout_release(struct layout *layout)
{
    if (!layout || --layout->users)
        return;
    vec_for(region, &layout->regions)
        region_release(*region);
    vec_deinit(&layout->regions);
    vec_deinit(&layout->modules);
    free(layout);
}

size_t layout_memory(const struct layout *layout)
{
    size_t size = sizeof *layout + layout->modules.count * sizeof(struct wire_module);
    vec_for(region, &layout->regions)
        size += sizeof **region + 3 * (*region)->contents.size;
    return size;
}

void order_append(struct buffer *orders, struct order order, const void *data)
{
    buffer_append(orders, &order, sizeof order);
    if (order_has_bytes(order))
        buffer_append(orders, data, order.size);
    while (orders->size % sizeof(uint64_t))
        buffer_append_byte(orders, 0);
}

static void order_range(struct reviser *self, enum order_kind kind, uint64_t start, uint64_t end)
{
    order_append(&self->revision->orders, (struct order){kind, (uint32_t)(end - start), start}, NULL);
}

static bool holds(const address_list *list, uint64_t address)
{
    vec_for(item, list)
        if (*item == address)
            return true;
    return false;
}

static bool is_in_use(const struct reviser *self, uint64_t address)
{
    vec_for(region, &self->revision->layout->regions)
        if ((*region)->range.start == address || holds(&(*region)->island_pages, address))
            return true;
    return false;
}

static void find_leftovers(struct reviser *self)
{
    if (self->survey.code.count)
        found_regions_read(&self->found, self->survey.code.items[0].report.pid, self->request->state);
    SCOPED_VEC address_list pages = {0};
    vec_for(found, &self->found)
        found_region_list_island_pages(found, &pages);
    vec_for(page, &pages) {
        if (!is_in_use(self, *page)) {
            vec_push(&self->free_island_pages, *page);
            survey_vacate(&self->survey, (struct address_range){*page, *page + ARCH_PAGE_SIZE});
        }
    }
}

/* A thread may stay in a trampoline for any time, so regions are never freed while their object is there. One that
 * would come out the same is used again instead. */
static struct region *reuse_leftover(struct reviser *self, const struct region_request *request)
{
    size_t skip = sizeof(struct region_header);
    vec_for(found, &self->found) {
        if (found->header.key != (request->selection->key ^ request->bias) || is_in_use(self, found->address))
            continue;
        struct region *region = region_create(request, found->address);
        if (region->contents.size == found->contents.size &&
            memcmp(region->contents.data + skip, found->contents.data + skip, found->contents.size - skip) == 0) {
            order_append(&self->writes, (struct order){ORDER_WRITE, (uint32_t)skip, found->address},
                         region->contents.data);
            return region;
        }
        region_release(region);
    }
    return NULL;
}

/* NULL if there is no room. */
static struct region *make_region(struct reviser *self, const struct region_request *request)
{
    for (uint64_t size = region_size(request);; size *= 2) {
        uint64_t address = survey_find_room(&self->survey, request->code, size);
        if (!address)
            return NULL;
        survey_occupy(&self->survey, (struct address_range){address, address + size});
        struct region *region = region_create(request, address);
        if (region->range.end <= address + size && !holds(&self->free_island_pages, address)) {
            order_range(self, ORDER_MAP, address, region->range.end);
            order_append(&self->writes, (struct order){ORDER_WRITE, (uint32_t)region->contents.size, address},
                         region->contents.data);
            order_append(&self->writes, (struct order){ORDER_LIST_REGION, .address = address}, NULL);
            return region;
        }
        region_release(region);
    }
}

static void order_islands(struct reviser *self, const struct region *region)
{
    vec_for(page, &region->island_pages) {
        if (!holds(&self->free_island_pages, *page))
            order_range(self, ORDER_MAP, *page, *page + ARCH_PAGE_SIZE);
        survey_occupy(&self->survey, (struct address_range){*page, *page + ARCH_PAGE_SIZE});
    }
    vec_for(island, &region->placement.islands)
        order_append(&self->writes, (struct order){ORDER_WRITE, ISLAND_SIZE, island->address}, island->code);
    if (region->placement.traps.count)
        order_append(&self->writes, (struct order){ORDER_CATCH_TRAPS}, NULL);
}

static void add_region(struct reviser *self, const struct surveyed_code *code, const struct selection *selection,
                       const struct region *replaced)
{
    const struct revision_request *request = self->request;
    struct revision *revision = self->revision;
    const struct mapping_report *report = &code->report;
    uint64_t delta;
    if (!object_mapping_delta(selection->code->object, (struct object_offset){report->offset}, report->size, &delta))
        return;
    const struct plan *plan = replaced ? catalog_replan(request->catalog, selection, replaced->plan) : selection->plan;
    struct region_request wanted = {
        selection,        plan, code, report->start - report->offset - delta, request->state, &self->survey,
        &revision->undone};
    struct region *region = reuse_leftover(self, &wanted);
    if (!region && !(region = make_region(self, &wanted))) {
        SCOPED_FREE char *text = xformat("%s has no probes: no memory is free within 2 GB of it", report->path);
        request->catalog->listener.on_warning(request->catalog->listener.context, text);
        return;
    }
    order_islands(self, region);
    for (size_t i = 0; i < REPLACED_FUNCTIONS; i++)
        if (selection->replaced_plus_one[i])
            order_append(&self->writes, (struct order){ORDER_COUNT_REPLACED, selection->replaced_plus_one[i] - 1, i},
                         NULL);
    region_list_changes(region, &revision->applied);
    vec_push(&revision->layout->regions, region);
    vec_push(&revision->added, region);
    revision->has_probes |= selection->probe_count > 0;
    self->probes_with_stubs += selection->needs_stubs ? selection->probe_count : 0;
    request->on_region(request->context, region, report);
}

static const struct selection *select_for(struct reviser *self, const struct surveyed_code *code)
{
    unsigned circumstances = (code->is_program ? IS_PROGRAM : 0) | (self->survey.is_static ? IS_STATIC : 0) |
                             (self->request->state->is_preloaded ? IS_PRELOADED : 0);
    return catalog_select(self->request->catalog, &code->report, circumstances);
}

static const struct surveyed_code *find_code(const struct reviser *self, const struct region *region)
{
    const char *path = region->selection->code->path;
    /* /proc adds to the path of a file that is deleted. */
    vec_for(code, &self->survey.code)
        if (code->report.start == region->code.start && strncmp(code->report.path, path, strlen(path)) == 0)
            return code;
    return NULL;
}

static void review_region(struct reviser *self, struct region *region)
{
    struct revision *revision = self->revision;
    const struct surveyed_code *code = find_code(self, region);
    const struct selection *selection = code && self->request->is_live ? select_for(self, code) : region->selection;
    if (code && selection && selection->key == region->selection->key) {
        region->users++;
        vec_push(&revision->layout->regions, region);
        return;
    }
    revision->is_void = false;
    vec_push(&revision->retired, region->range.start);
    if (code) {
        region_list_changes(region, &revision->undone);
    } else if (!self->request->is_live) {
        order_range(self, ORDER_UNMAP, region->range.start, region->range.end);
        vec_for(page, &region->island_pages)
            order_range(self, ORDER_UNMAP, *page, *page + ARCH_PAGE_SIZE);
    }
}

static const struct region *region_of(const struct layout *layout, const struct surveyed_code *code)
{
    for (size_t i = 0; layout && i < layout->regions.count; i++)
        if (layout->regions.items[i]->code.start == code->report.start)
            return layout->regions.items[i];
    return NULL;
}

static bool has_module(const struct layout *layout, const struct wire_module *module)
{
    for (size_t i = 0; layout && i < layout->modules.count; i++)
        if (memcmp(&layout->modules.items[i], module, sizeof *module) == 0)
            return true;
    return false;
}

/* The hooks of collectors unwind in the process. */
static void revise_modules(struct reviser *self)
{
    const struct layout *old = self->request->old;
    struct layout *layout = self->revision->layout;
    size_t before = self->writes.size;
    struct wire_module described;
    vec_for(code, &self->survey.code)
        if (catalog_describe(self->request->catalog, &code->report, &described))
            vec_push(&layout->modules, described);
    if (!old)
        order_append(&self->writes, (struct order){ORDER_DROP_MODULES}, NULL);
    for (size_t i = 0; old && i < old->modules.count; i++)
        if (!has_module(layout, &old->modules.items[i]))
            order_append(&self->writes, (struct order){ORDER_DROP_MODULES, .address = old->modules.items[i].mapping},
                         NULL);
    vec_for(module, &layout->modules)
        if (!has_module(old, module))
            order_append(&self->writes, (struct order){ORDER_ADD_MODULE, sizeof *module}, module);
    self->revision->is_void &= self->writes.size == before;
}

/* What may fail comes first. */
static void complete_orders(struct reviser *self)
{
    struct revision *revision = self->revision;
    if (self->probes_with_stubs) {
        uint32_t count = MIN_STUBS;
        while (count < self->probes_with_stubs * STUBS_PER_PROBE && count < MAX_STUBS)
            count *= 2;
        order_append(&revision->orders, (struct order){ORDER_MAKE_STUBS, count}, NULL);
    }
    if (revision->has_probes && !self->request->is_live)
        order_append(&revision->orders, (struct order){ORDER_OPEN_DESK}, NULL);
    buffer_append(&revision->orders, self->writes.data, self->writes.size);
    order_append(&revision->orders, (struct order){ORDER_NAME_LAYOUT, .address = revision->layout->id}, NULL);
}

static void revise(struct reviser *self)
{
    const struct layout *old = self->request->old;
    struct revision *revision = self->revision;
    for (size_t i = 0; old && i < old->regions.count; i++)
        review_region(self, old->regions.items[i]);
    if (self->request->is_live)
        find_leftovers(self);
    vec_for(code, &self->survey.code) {
        const struct selection *selection = region_of(revision->layout, code) ? NULL : select_for(self, code);
        const struct region *replaced = region_of(old, code);
        if (selection)
            add_region(self, code, selection,
                       replaced && replaced->selection->code == selection->code ? replaced : NULL);
    }
    revision->is_void &= revision->added.count == 0;
    if (self->request->catalog->hooks.count)
        revise_modules(self);
    complete_orders(self);
}

bool revision_init(struct revision *revision, const struct revision_request *request)
{
    *revision = (struct revision){xcalloc(1, sizeof *revision->layout), .is_void = request->old != NULL};
    *revision->layout = (struct layout){request->id, 1};
    struct reviser self = {request, revision};
    bool exists = survey_take(&self.survey, request->pid, request->state->code_start);
    if (exists)
        revise(&self);
    survey_deinit(&self.survey);
    found_regions_deinit(&self.found);
    vec_deinit(&self.free_island_pages);
    buffer_deinit(&self.writes);
    return exists;
}

void revision_deinit(struct revision *revision)
{
    layout_release(revision->layout);
    buffer_deinit(&revision->orders);
    vec_deinit(&revision->undone);
    vec_deinit(&revision->applied);
    vec_deinit(&revision->retired);
    vec_deinit(&revision->added);
}
