#include "query/heap_runtime.h"

#include <fnmatch.h>

#include "os/file.h"
#include "util/function_name.h"

static const char *const LOADERS[] = {"ld-linux*", "ld-[0-9]*.so", NULL};

static const char *const LIBRARIES[] = {
    "libc.so*",       "libc-[0-9]*.so",
    "ld-musl*",       "libpthread[.-]*",
    "libdl[.-]*",     "libnss_*",
    "libresolv[.-]*", "libstdc++.so*",
    "libgcc_s.so*",   "libc++.so*",
    "libc++abi.so*",  "libjemalloc*",
    "libtcmalloc*",   NULL,
};

/* Whatever is allocated within these stays the runtime's. Public names are listed beside inner ones, which a stripped
 * library does not have. */
/* clang-format off */
static const char *const KEEPERS[] = {
    /* stdio and iostreams */
    "_IO_*doalloc*", "std::ios_base::Init::Init", "std::ios_base::sync_with_stdio",
    /* the loader, in a static program, and threads */
    "_dl_*", "_dlerror_run", "dlerror", "__libc_setup_tls", "allocate_dtv", "pthread_create", "pthread_setspecific",
    "__cxa_thread_atexit*", "__cxa_get_globals", "__register_frame*", "_Unwind_Find_FDE", "_GLOBAL__sub_I_eh_alloc*",
    /* handlers and the environment */
    "__cxa_atexit", "__new_exitfn", "on_exit", "__register_atfork", "setenv", "putenv", "__add_to_environ",
    /* locales and messages */
    "setlocale", "_nl_*", "__gconv_load_conf", "__gconv_find_transform", "__wcsmbs_load_conv", "*textdomain",
    "bind_textdomain_codeset", "set_binding_values", "__dcigettext", "strerror", "strerror_l", "strsignal",
    "std::locale::classic", "std::locale::global",
    /* time zones */
    "tzset", "tzset_internal", "__tz_convert", "__tzfile_read", "mktime", "strftime*", "ctime*",
    /* the name service */
    "__nss_*", "_nss_*", "getpw???", "getpw???_r", "getgr???", "getgr???_r", "gethostby*", "getservby*",
    "__resolv_context_get*", "__res_vinit", "__check_pf", NULL,
};
/* clang-format on */

enum role { ROLE_UNKNOWN, ROLE_PROGRAM, ROLE_LIBRARY, ROLE_KEEPER, ROLE_KEEPER_IF_STATIC };
enum verdict { VERDICT_UNKNOWN, VERDICT_PROGRAM, VERDICT_RUNTIME };

void runtime_judge_deinit(struct runtime_judge *judge)
{
    free(judge->by_frame);
    free(judge->by_stack);
    buffer_deinit(&judge->scratch);
}

static bool matches_any(const char *const *patterns, const char *name)
{
    for (; *patterns; patterns++)
        if ((**patterns == '*' || **patterns == *name) && fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

static bool is_in_keeper(struct runtime_judge *judge, const struct experiment_frame *frame)
{
    const struct experiment *experiment = judge->experiment;
    for (uint32_t level = 0; level < frame->name_count; level++) {
        uint32_t function = experiment->names.items[frame->first_name + level].function;
        const char *name = experiment->strings.items[experiment->functions.items[function].name];
        name = function_name_in_form(&judge->scratch, name, NAME_BARE);
        if (matches_any(KEEPERS, name) || (strncmp(name, "__", 2) == 0 && matches_any(KEEPERS, name + 2)))
            return true;
    }
    return false;
}

static enum role role_of(struct runtime_judge *judge, uint32_t id)
{
    if (judge->by_frame[id] == ROLE_UNKNOWN) {
        const struct experiment_frame *frame = &judge->experiment->frames.items[id];
        const char *object = path_base_name(judge->experiment->objects.items[frame->object].path);
        bool keeps = is_in_keeper(judge, frame);
        if (matches_any(LOADERS, object))
            judge->by_frame[id] = ROLE_KEEPER;
        else if (matches_any(LIBRARIES, object))
            judge->by_frame[id] = keeps ? ROLE_KEEPER : ROLE_LIBRARY;
        else
            judge->by_frame[id] = keeps ? ROLE_KEEPER_IF_STATIC : ROLE_PROGRAM;
    }
    return judge->by_frame[id];
}

/* Only the frames inward of the program's own count, since the loader also calls its constructors. A static program
 * has the runtime in itself, so there the names alone decide. */
static bool judge_stack(struct runtime_judge *judge, uint32_t stack)
{
    const struct stack_row *stacks = judge->experiment->stacks.items;
    for (; stack && role_of(judge, stacks[stack].frame) == ROLE_LIBRARY;)
        stack = stacks[stack].parent;
    if (stack && role_of(judge, stacks[stack].frame) == ROLE_KEEPER)
        return true;
    bool has_keeper = false;
    for (; stack; stack = stacks[stack].parent) {
        enum role role = role_of(judge, stacks[stack].frame);
        if (role == ROLE_LIBRARY || role == ROLE_KEEPER)
            return false;
        has_keeper |= role == ROLE_KEEPER_IF_STATIC;
    }
    return has_keeper;
}

bool runtime_owns(struct runtime_judge *judge, uint32_t stack)
{
    if (!judge->by_stack) {
        judge->by_frame = xcalloc(judge->experiment->frames.count, 1);
        judge->by_stack = xcalloc(judge->experiment->stacks.count, 1);
    }
    if (judge->by_stack[stack] == VERDICT_UNKNOWN)
        judge->by_stack[stack] = judge_stack(judge, stack) ? VERDICT_RUNTIME : VERDICT_PROGRAM;
    return judge->by_stack[stack] == VERDICT_RUNTIME;
}
