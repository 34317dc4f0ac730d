#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "cli/analysis.h"
#include "os/time.h"

static struct error *find_newest(char **newest)
{
    DIR *folder = opendir(".");
    if (!folder)
        return error_from_errno(errno, "cannot look for a recording in this folder");
    uint64_t newest_time = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (fnmatch("*.sonde", entry->d_name, 0) != 0 || stat(entry->d_name, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        /* Where times are coarse, app.10.sonde is newer than app.9.sonde. */
        uint64_t time = timespec_to_time(status.st_mtim);
        if (!*newest || time > newest_time || (time == newest_time && strverscmp(entry->d_name, *newest) > 0)) {
            free(*newest);
            *newest = xstrdup(entry->d_name);
            newest_time = time;
        }
    }
    closedir(folder);
    if (!*newest)
        return error_advise(error_create("there is no recording (*.sonde) in this folder"),
                            "Name a file, or make one with: sonde record -- COMMAND");
    return NULL;
}

struct error *inputs_from_arguments(const struct arguments *arguments, struct inputs *inputs)
{
    *inputs = (struct inputs){(const char *const *)arguments->operands.items, arguments->operands.count};
    if (inputs->count)
        return NULL;
    inputs->paths = (const char *const *)&inputs->newest;
    inputs->count = 1;
    return find_newest(&inputs->newest);
}

void inputs_deinit(struct inputs *inputs)
{
    free(inputs->newest);
}
