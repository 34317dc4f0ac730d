#include <dlfcn.h>

#include "probe_patcher.h"
#include "unit.h"

static struct patcher sample;

static int close_sample(void **state)
{
    patcher_close(&sample);
    sample = (struct patcher){0};
    return 0;
}

static void open_sample(const char *path)
{
    close_sample(NULL);
    patcher_open(&sample, path, 0);
}

static size_t match(const char *pattern, bool is_program)
{
    sample.functions.count = 0;
    function_index_match(sample.index, pattern, is_program, &sample.functions);
    return sample.functions.count;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The names of what a pattern selects in a library, in order, with a bar after each. */
static void assert_selects(const char *pattern, const char *expected)
{
    SCOPED_VEC VEC(char *) names = {0};
    match(pattern, false);
    vec_for(function, &sample.functions) {
        assert_true(function->size > 0);
        vec_push(&names, function_display_name(function));
    }
    vec_sort(&names, compare_texts);
    SCOPED(buffer_deinit) struct buffer text = {0};
    vec_for(name, &names) {
        buffer_format(&text, "%s|", *name);
        free(*name);
    }
    assert_string_equal(buffer_text(&text), expected);
}

static void assert_obstacle(const char *name, const char *words)
{
    assert_true(match(name, false) > 0);
    const char *obstacle = function_return_obstacle(sample.index, &sample.functions.items[0]);
    if (words ? !obstacle || !strstr(obstacle, words) : obstacle != NULL)
        fail_msg("%s: %s", name, obstacle ? obstacle : "no obstacle");
}

static void patterns_select_by_any_form_of_a_name(void **state)
{
    static const char both[] = "shop::cart::total(double) const|shop::cart::total(int) const|";
    open_sample(SAMPLES "libfull.so");
    assert_selects("total", both);
    assert_selects("cart::total", both);
    assert_selects("::shop::cart::total@libfull", both);
    assert_selects("*ot?l@libfull*", both);
    assert_selects("total(int) const", "shop::cart::total(int) const|");
    assert_selects("_ZNK4shop4cart5totalEi", "shop::cart::total(int) const|");
    assert_selects("operator*", "shop::cart::operator*(int) const|");
    assert_selects("*erator*@libfull", "shop::cart::operator*(int) const|");
    assert_selects("second_name", "second_name|");
    assert_selects("::total", "");
    assert_selects("total@libother", "");
    assert_selects("tot*", "");
    assert_int_equal(match("tot*", true), 2);
}

static void only_whole_functions_are_selected(void **state)
{
    open_sample(SAMPLES "libfull.so");
    assert_selects("split", "split|");
    assert_selects("split.part.0", "split.part.0|");
    assert_selects("spli*@libfull", "split|split.part.0|");
    assert_selects("split.cold", "");
    assert_selects("cloned", "cloned|");
    assert_selects("cloned.constprop.0.isra.0", "cloned|");
    assert_selects("mere_label", "");
    assert_selects("dlopen", "");
    assert_int_equal(match("[is][ne][lc]*", true), 1); /* two names of one function */
}

static void symbols_are_found_wherever_they_are_kept(void **state)
{
    open_sample(SAMPLES "libfull.so");
    assert_selects("private_helper", "private_helper|");
    struct function helper = sample.functions.items[0];
    static const char *const paths[] = {SAMPLES "liblinked.so", SAMPLES "libmini.so"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        open_sample(paths[i]);
        struct function found;
        assert_false(function_index_find(sample.index, "private_helper", &found));
        assert_selects("private_helper", "private_helper|");
        assert_int_equal(sample.functions.items[0].address, helper.address);
    }

    open_sample(SAMPLES "libstripped.so");
    assert_selects("private_helper", "");
    assert_selects("libstripped.so+*@libstripped", "");
    SCOPED_FREE char *place = xformat("libstripped.so+0x%llx", (unsigned long long)helper.address);
    SCOPED_FREE char *listed = xformat("%s|", place);
    SCOPED_FREE char *inside = xformat("libstripped.so+0x%llx", (unsigned long long)helper.address + 1);
    assert_selects(place, listed);
    assert_int_equal(sample.functions.items[0].size, helper.size);
    assert_selects(inside, "");

    open_sample(SAMPLES "go_stripped");
    assert_selects("main.(*cart).total", "main.(*cart).total|");
    assert_obstacle("main.main", "Go");
}

static void an_indirect_function_stands_for_its_implementations(void **state)
{
    static const char *const paths[] = {SAMPLES "libfull.so", SAMPLES "libplain.so", SAMPLES "libstripped.so"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        open_sample(paths[i]);
        assert_selects("either_way", "either_way|either_way|");
    }
    /* The loader knows which one this machine uses. */
    void *libc = dlopen(LIBC_PATH, RTLD_LAZY);
    open_sample(LIBC_PATH);
    static const char *const names[] = {"strlen", "memcpy", "memset", "strchr", "wcslen"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        Dl_info info;
        void *chosen = dlsym(libc, names[i]);
        assert_true(dladdr(chosen, &info));
        size_t hits = 0;
        match(names[i], false);
        vec_for(function, &sample.functions)
            hits += (uint64_t)info.dli_fbase + function->address == (uint64_t)chosen;
        assert_int_equal(hits, 1);
    }
    dlclose(libc);
    assert_int_equal(match("pthread_cond_wait", false), 2); /* the old version too */
}

static void return_addresses_that_matter_are_left_alone(void **state)
{
    static const char *const paths[] = {SAMPLES "libplain.so", SAMPLES "libnoplt.so", SAMPLES "libfull.so"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        open_sample(paths[i]);
        assert_obstacle("who_calls", "return address");
        assert_obstacle("load_plugin", i == 0 ? NULL : "calling library");
        assert_obstacle("inlining_host", NULL);
    }
    assert_obstacle("pops_return", "return address");
    assert_obstacle("mid_frame", "not entered by a call");
    assert_obstacle("fenced", NULL);

    open_sample(LIBC_PATH);
    assert_obstacle("_setjmp", "twice");
    assert_obstacle("__vfork", "twice");
    assert_obstacle("swapcontext", "stacks");
    assert_obstacle("dlsym", "calling library");
    assert_obstacle("malloc", NULL);
    assert_obstacle("fork", NULL);
}

static void assert_nearest(const char *pattern, const char *expected)
{
    SCOPED(near_names_deinit) struct near_names near = {0};
    function_index_near_names(sample.index, pattern, &near);
    assert_string_equal(near.count ? near.names[0] : "", expected);
}

static void an_unmatched_pattern_gets_hints(void **state)
{
    open_sample(SAMPLES "liblinked.so");
    assert_nearest("privaet_helper", "private_helper");
    assert_nearest("TOTAL", "shop::cart::total");
    assert_nearest("basket::total@elsewhere", "shop::cart::total");
    assert_nearest("plugin", "load_plugin");
    assert_nearest("quite_unlike_any", "");

    SCOPED_FREE char *caller = function_index_inlined_into(sample.index, "only_inlined", false);
    assert_non_null(caller);
    assert_string_equal(caller, "inlining_host");
    assert_null(function_index_inlined_into(sample.index, "only", false));
    assert_null(function_index_inlined_into(sample.index, "only_inlined@libother", false));
}

/* Gives the first request's refusal. */
static const char *plan_everything(void)
{
    SCOPED_VEC VEC(struct site_request) requests = {0};
    match("*", true);
    vec_for(function, &sample.functions) {
        function_return_obstacle(sample.index, function);
        vec_push(&requests, (struct site_request){*function, PRELUDE_SIZE, PRELUDE_ENTRY});
    }
    sample.plan = plan_create(sample.index, requests.items, requests.count, (struct plan_options){true});
    placement_init(&sample.placement, sample.plan,
                   &(struct plan_site){.code_address = GIB, .context = &sample, .write_prelude = write_no_prelude});
    return requests.count && sample.placement.refusals.items[0] ? sample.placement.refusals.items[0] : "";
}

static void unfit_objects_are_refused(void **state)
{
    open_sample(SAMPLES "libtextrel.so");
    assert_non_null(strstr(plan_everything(), "text relocations"));
    open_sample(SAMPLES "lib32.so");
    assert_non_null(strstr(plan_everything(), "x86-64"));
}

static void patches_of_a_damaged_object_never_overlap(void **state)
{
    enum { ROUNDS = 400, FLIPS = 60 };
    struct object *whole;
    assert_ok(object_open(SAMPLES "libnoplt.so", &whole));
    struct bytes image = object_image(whole);
    uint64_t seed = 1;
    size_t patches = 0;
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED_FREE uint8_t *damaged = xmemdup(image.data, image.size);
        for (int i = 0; i < FLIPS; i++)
            damaged[next_random(&seed) % image.size] = (uint8_t)next_random(&seed);
        close_sample(NULL);
        struct error *err = object_open_image((struct bytes){damaged, image.size}, "damaged", &sample.object);
        if (err) {
            error_destroy(err);
            continue;
        }
        sample.index = function_index_create(sample.object, "damaged");
        plan_everything();
        assert_true(patches_are_disjoint(&sample.placement));
        patches += sample.placement.patches.count;
    }
    assert_true(patches > ROUNDS);
    object_destroy(whole);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_select_by_any_form_of_a_name),
        cmocka_unit_test(only_whole_functions_are_selected),
        cmocka_unit_test(symbols_are_found_wherever_they_are_kept),
        cmocka_unit_test(an_indirect_function_stands_for_its_implementations),
        cmocka_unit_test(return_addresses_that_matter_are_left_alone),
        cmocka_unit_test(an_unmatched_pattern_gets_hints),
        cmocka_unit_test(unfit_objects_are_refused),
        cmocka_unit_test(patches_of_a_damaged_object_never_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, close_sample);
}
