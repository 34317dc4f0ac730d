#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "cli/analysis.h"
#include "os/file.h"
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

/* A mistyped name must be an error, and not the first word of a note in some other file. */
static bool is_recording(const char *word)
{
    struct stat status;
    if (stat(word, &status) != 0)
        return fnmatch("*.sonde", word, 0) == 0 && !strchr(word, ' ');
    if (fnmatch("*.sonde", word, 0) == 0)
        return true;
    SCOPED_FD int fd = S_ISREG(status.st_mode) ? open(word, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    return fd >= 0 && file_has_magic(fd);
}

struct subject subject_from_arguments(const struct arguments *arguments)
{
    char *const *words = arguments->operands.items;
    size_t count = arguments->operands.count;
    return count && is_recording(words[0]) ? (struct subject){words[0], words + 1, count - 1}
                                           : (struct subject){NULL, words, count};
}

struct error *open_one(const char *path, struct experiment **experiment)
{
    SCOPED_FREE char *newest = NULL;
    if (!path)
        TRY(find_newest(&newest));
    return experiment_open(path ? path : newest, experiment);
}
