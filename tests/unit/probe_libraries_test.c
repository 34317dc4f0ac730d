/* Probes every function of real libraries, in a child process. */
#include <dlfcn.h>
#include <link.h>
#include <regex.h>
#include <sys/wait.h>

#include "probe_patcher.h"
#include "unit.h"

enum { ROWS = 2000 };

static int append_row(void *text, int count, char **values, char **names)
{
    for (int i = 0; i < count; i++)
        buffer_format(text, "%s ", values[i]);
    return 0;
}

static int compare_words(const void *a, const void *b)
{
    return strcoll(a, b);
}

static void use_sqlite(void *library, struct buffer *text)
{
    int (*open_database)(const char *, void **) = dlsym(library, "sqlite3_open");
    int (*run)(void *, const char *, __typeof__(append_row) *, void *, char **) = dlsym(library, "sqlite3_exec");
    int (*close_database)(void *) = dlsym(library, "sqlite3_close");
    SCOPED_FREE char *script =
        xformat("create table t(x, s); create index i on t(s);"
                "with recursive c(x) as (select 1 union all select x + 1 from c where x < %d)"
                "  insert into t select x, printf('%%x-%%g', x * 7919 %% 1000, sin(x)) from c;"
                "select x, upper(s), json_array(s, date(x * 86400, 'unixepoch')) from t order by s;"
                "select count(*), avg(a.x), group_concat(b.x) from t a join t b on a.s = b.s where a.s like '1%%';",
                ROWS);
    void *database;
    require(open_database(":memory:", &database) == 0 && run(database, script, append_row, text, NULL) == 0, "sqlite");
    close_database(database);
}

static void use_libc(struct buffer *text)
{
    static char words[ROWS][32];
    regex_t expression;
    require(regcomp(&expression, "^([0-9]+)\\.(1|23)+", REG_EXTENDED) == 0, "regcomp");
    for (int i = 0; i < ROWS; i++)
        snprintf(words[i], sizeof words[i], "%.*f", i % 9, i * 7919 % 1009 / 7.0);
    qsort(words, ROWS, sizeof words[0], compare_words);
    for (int i = 0; i < ROWS; i++)
        buffer_format(text, "%a %d ", strtod(words[i], NULL), regexec(&expression, words[i], 0, NULL, 0));
    regfree(&expression);
}

static void probe_library(struct patcher *patcher, void *library)
{
    struct link_map *map = NULL;
    require(library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0, "a library");
    patcher_open(patcher, map->l_name, map->l_addr);
    function_index_match(patcher->index, "*", true, &patcher->functions);
    patcher_prepare(patcher);
    require(patcher_count_refusals(patcher) <= patcher->functions.count / 100, "99% of functions");
    require(patches_are_disjoint(&patcher->placement), "disjoint patches");
    patcher_apply_all(patcher);
}

static void compare_probed_with_native(void)
{
    void *sqlite = dlopen("libsqlite3.so.0", RTLD_NOW);
    require(sqlite, "libsqlite3");
    struct buffer native = {0};
    use_sqlite(sqlite, &native);
    use_libc(&native);

    struct patcher patchers[3];
    probe_library(&patchers[0], sqlite);
    probe_library(&patchers[1], dlopen("libc.so.6", RTLD_NOW));
    probe_library(&patchers[2], dlopen("libm.so.6", RTLD_NOW));
    struct buffer probed = {0};
    use_sqlite(sqlite, &probed);
    use_libc(&probed);
    require(native.size > ROWS && bytes_equal(buffer_bytes(&native), buffer_bytes(&probed)), "the same results");
    require(patchers[0].counts[patcher_request(&patchers[0], "sqlite3_close")] == 1, "the count of sqlite3_close");
    require(patchers[1].counts[patcher_request(&patchers[1], "strtod")] == ROWS, "the count of strtod");
}

static void probed_libraries_give_the_same_results(void **state)
{
    pid_t child = fork();
    if (child == 0) {
        /* cmocka's handlers would carry on with the other tests. */
        static const int faults[] = {SIGSEGV, SIGILL, SIGFPE};
        for (size_t i = 0; i < COUNT_OF(faults); i++)
            signal(faults[i], SIG_DFL);
        compare_probed_with_native();
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void nearly_all_of_the_compiler_can_be_probed(void **state)
{
    SCOPED(patcher_close) struct patcher patcher;
    patcher_open(&patcher, CC1PLUS_PATH, 0);
    function_index_match(patcher.index, "*", true, &patcher.functions);
    assert_true(patcher.functions.count > 10000);
    SCOPED_VEC VEC(struct site_request) requests = {0};
    vec_for(function, &patcher.functions)
        vec_push(&requests, (struct site_request){*function, PRELUDE_SIZE, PRELUDE_ENTRY});
    patcher.plan = plan_create(patcher.index, requests.items, requests.count, (struct plan_options){0});
    placement_init(&patcher.placement, patcher.plan,
                   &(struct plan_site){.code_address = GIB, .write_prelude = write_no_prelude});
    assert_in_range(patcher_count_refusals(&patcher), 0, requests.count / 100);
    assert_true(patches_are_disjoint(&patcher.placement));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(probed_libraries_give_the_same_results),
        cmocka_unit_test(nearly_all_of_the_compiler_can_be_probed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
