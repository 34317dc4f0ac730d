#include "object/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#include "os/file.h"
#include "os/time.h"

#define LIBRARY "libdebuginfod.so.1"
enum { DEFAULT_SECONDS = 10, MOST_SECONDS = 86400, FILES_IN_ALL = 3 };

struct client;

/* The library brings curl and TLS with it, which take longer to load than all the rest of sonde. */
struct library {
    struct client *(*begin)(void);
    void (*end)(struct client *client);
    int (*find)(struct client *client, const unsigned char *build_id, int size, char **path);
    void (*set_progress)(struct client *client, int (*should_stop)(struct client *, long, long));
    void (*set_data)(struct client *client, void *data);
    void *(*get_data)(struct client *client);
};

static bool library_load(struct library *library)
{
    void *handle = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    if (!handle)
        return false;
    library->begin = dlsym(handle, "debuginfod_begin");
    library->end = dlsym(handle, "debuginfod_end");
    library->find = dlsym(handle, "debuginfod_find_debuginfo");
    library->set_progress = dlsym(handle, "debuginfod_set_progressfn");
    library->set_data = dlsym(handle, "debuginfod_set_user_data");
    library->get_data = dlsym(handle, "debuginfod_get_user_data");
    dlclose(handle);
    return library->begin && library->end && library->find && library->set_progress && library->set_data &&
           library->get_data;
}

static int is_overdue(struct client *client, long done, long total)
{
    (void)done;
    (void)total;
    struct library library;
    return !library_load(&library) || time_now() >= *(const uint64_t *)library.get_data(client);
}

static uint64_t time_for_one_file(void)
{
    const char *text = getenv("SONDE_DEBUGINFOD_TIMEOUT");
    char *end = NULL;
    double seconds = text ? strtod(text, &end) : 0;
    if (end == text || !(seconds >= 0))
        seconds = DEFAULT_SECONDS;
    return (uint64_t)(MIN(seconds, MOST_SECONDS) * SECOND);
}

/* Where the library keeps what it has fetched, by the rules in its manual. */
static char *cache_folder(void)
{
    const char *chosen = getenv("DEBUGINFOD_CACHE_PATH");
    if (chosen)
        return xstrdup(chosen);
    const char *home = getenv("HOME");
    SCOPED_FREE char *old = xformat("%s/.debuginfod_client_cache", home ? home : "");
    if (access(old, F_OK) == 0)
        return TAKE(old);
    const char *caches = getenv("XDG_CACHE_HOME");
    return caches ? xformat("%s/debuginfod_client", caches) : xformat("%s/.cache/debuginfod_client", home ? home : "");
}

/* When it is stopped, the library may leave an empty file to say that no server has this one. For ten minutes no
 * program would then ask again. */
static void remove_false_miss(struct bytes build_id)
{
    SCOPED_FREE char *folder = cache_folder();
    SCOPED(buffer_deinit) struct buffer path = {0};
    buffer_format(&path, "%s/", folder);
    for (size_t i = 0; i < build_id.size; i++)
        buffer_format(&path, "%02x", build_id.data[i]);
    buffer_append_text(&path, "/debuginfo");
    struct stat status;
    if (lstat(buffer_text(&path), &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0)
        unlink(buffer_text(&path));
}

/* Returns a descriptor, or a negated errno value. A file in the client's cache comes even when no time is left. */
static int download(const struct library *library, struct bytes build_id, char **path)
{
    /* Shared by all symbolizers, since what it bounds is the user's wait. */
    static _Atomic uint64_t time_spent;
    struct client *client = library->begin();
    if (!client)
        return -ENOMEM;
    uint64_t limit = time_for_one_file();
    uint64_t spent = time_spent;
    uint64_t left = FILES_IN_ALL * limit - MIN(spent, FILES_IN_ALL * limit);
    uint64_t start = time_now();
    uint64_t deadline = start + MIN(limit, left);
    library->set_data(client, &deadline);
    library->set_progress(client, is_overdue);
    int result = library->find(client, build_id.data, (int)build_id.size, path);
    library->end(client);
    uint64_t end = time_now();
    time_spent += end - start;
    if (result >= 0 || end < deadline)
        return result;
    remove_false_miss(build_id);
    return -ETIMEDOUT;
}

struct error *debuginfod_fetch(struct bytes build_id, const char *name, struct elf_file **file)
{
    *file = NULL;
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !servers[strspn(servers, " ")] || !build_id.size)
        return NULL;
    struct library library;
    if (!library_load(&library))
        return error_advise(error_create("DEBUGINFOD_URLS is set, but " LIBRARY " cannot be loaded"),
                            "Install the debuginfod client library, or unset the variable.");

    SCOPED_FREE char *path = NULL;
    SCOPED_FD int fd = download(&library, build_id, &path);
    if (fd == -ENOENT)
        return NULL;
    if (fd < 0)
        return error_advise(error_from_errno(-fd, "gave up asking debuginfod for the debug file of %s", name),
                            "Check DEBUGINFOD_URLS, or allow more seconds with SONDE_DEBUGINFOD_TIMEOUT.");
    SCOPED(elf_file_release) struct elf_file *fetched = NULL;
    TRY(elf_file_open_fd(fd, path, &fetched));
    if (!bytes_equal(build_id, elf_file_build_id(fetched)))
        return error_create("the debug file %s does not match %s: its build ID differs", path, name);
    *file = TAKE(fetched);
    return NULL;
}
