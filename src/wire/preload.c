#include "wire/preload.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/host.h"
#include "arch/syscall.h"
#include "base/macros.h"
#include "wire/text.h"

/* Both as in the kernel. */
enum { FIRST_LINE_SIZE = 256, MAX_INTERPRETERS = 5 };

static bool read_at(long fd, void *data, size_t size, uint64_t offset)
{
    return SYSCALL(pread64, fd, (long)data, (long)size, (long)offset) == (long)size;
}

static enum preload_obstacle check_loader(long fd, const Elf64_Phdr *segment)
{
    char path[FIRST_LINE_SIZE] = {0};
    if (!read_at(fd, path, MIN(segment->p_filesz, sizeof path - 1), segment->p_offset))
        return PRELOAD_NOT_A_PROGRAM;
    return text_equals(text_last_part(path, '/'), ARCH_GLIBC_LOADER) ? PRELOAD_POSSIBLE : PRELOAD_OTHER_LOADER;
}

/* The loader of a program that gains privilege ignores the preload, and nothing would hide the hub's entry. */
static bool gains_privilege(long fd, const struct stat *status)
{
    bool sets_user = status->st_mode & S_ISUID;
    bool sets_group = (status->st_mode & S_ISGID) && (status->st_mode & S_IXGRP);
    long user = SYSCALL(getuid, 0);
    return (sets_user ? status->st_uid : SYSCALL(geteuid, 0)) != user ||
           (sets_group ? status->st_gid : SYSCALL(getegid, 0)) != SYSCALL(getgid, 0) ||
           (user != 0 && SYSCALL(fgetxattr, fd, (long)"security.capability") > 0);
}

static enum preload_obstacle check_binary(long fd, const struct stat *status)
{
    Elf64_Ehdr header = {0};
    if (!read_at(fd, &header, sizeof header, 0) || !text_after((const char *)header.e_ident, ELFMAG))
        return PRELOAD_NOT_A_PROGRAM;
    if (gains_privilege(fd, status))
        return PRELOAD_PRIVILEGED;
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != ARCH_ELF_MACHINE)
        return PRELOAD_OTHER_MACHINE;
    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment = {0};
        if (!read_at(fd, &segment, sizeof segment, header.e_phoff + i * sizeof segment))
            return PRELOAD_NOT_A_PROGRAM;
        if (segment.p_type == PT_INTERP)
            return check_loader(fd, &segment);
    }
    return PRELOAD_STATIC;
}

/* The interpreter that a script names, which is cut out of `line`. NULL if it is no script. */
static const char *read_interpreter(long fd, char line[FIRST_LINE_SIZE])
{
    long size = SYSCALL(pread64, fd, (long)line, FIRST_LINE_SIZE - 1);
    line[MAX(size, 0)] = 0;
    char *start = (char *)text_after(line, "#!");
    if (!start)
        return NULL;
    while (*start == ' ' || *start == '\t')
        start++;
    char *end = start;
    while (*end && *end != ' ' && *end != '\t' && *end != '\n')
        end++;
    *end = 0;
    return start;
}

static enum preload_obstacle check_program(const char *path)
{
    char line[FIRST_LINE_SIZE] = {0};
    for (int depth = 0; depth <= MAX_INTERPRETERS; depth++) {
        struct stat status = {0};
        if (SYSCALL(newfstatat, AT_FDCWD, (long)path, (long)&status) != 0 || !S_ISREG(status.st_mode) ||
            !(status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
            return PRELOAD_NOT_A_PROGRAM;
        long fd = SYSCALL(openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return PRELOAD_PRIVILEGED;
        path = read_interpreter(fd, line);
        enum preload_obstacle obstacle = path ? PRELOAD_POSSIBLE : check_binary(fd, &status);
        SYSCALL(close, fd);
        if (!path)
            return obstacle;
    }
    return PRELOAD_NOT_A_PROGRAM;
}

static bool may_access(const char *path, int mode)
{
    return SYSCALL(faccessat, AT_FDCWD, (long)path, mode) == 0;
}

enum preload_obstacle preload_check(const struct preload *preload, const char *path)
{
    enum preload_obstacle obstacle = check_program(path);
    if (obstacle == PRELOAD_POSSIBLE && !(may_access(preload->agent_path, R_OK) && may_access(preload->hub_path, W_OK)))
        return PRELOAD_OUT_OF_REACH;
    return obstacle;
}

static size_t count_entries(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return count;
}

/* What the program is to preload in any case. The loader heeds the last entry. */
static const char *own_libraries(char *const *environment)
{
    for (size_t i = count_entries(environment); i-- > 0;) {
        const char *libraries = text_after(environment[i], PRELOAD_LIBRARIES);
        if (libraries)
            return libraries;
    }
    return "";
}

size_t preload_size(const struct preload *preload, char *const *environment)
{
    return (count_entries(environment) + 3) * sizeof(char *) + sizeof PRELOAD_LIBRARIES ":" + sizeof PRELOAD_HUB +
           text_length(own_libraries(environment)) + text_length(preload->agent_path) + text_length(preload->hub_path);
}

/* Returns the place of the NUL. */
static char *append(char *to, const char *text)
{
    while ((*to = *text++))
        to++;
    return to;
}

char **preload_extend(const struct preload *preload, char *const *environment, void *memory)
{
    size_t count = count_entries(environment);
    char **entries = memory;
    for (size_t i = 0; i < count; i++) {
        if (text_after(environment[i], "LD_TRACE_LOADED_OBJECTS="))
            return (char **)environment;
        entries[i] = environment[i];
    }

    char *text = entries[count] = (char *)&entries[count + 3];
    text = append(append(text, PRELOAD_LIBRARIES), own_libraries(environment));
    text = append(append(text, ":"), preload->agent_path) + 1;
    append(append(text, PRELOAD_HUB), preload->hub_path);
    entries[count + 1] = text;
    entries[count + 2] = NULL;
    return entries;
}

char **preload_find(char *const *environment)
{
    size_t count = count_entries(environment);
    if (count < 2 || !text_after(environment[count - 2], PRELOAD_LIBRARIES) ||
        !text_after(environment[count - 1], PRELOAD_HUB))
        return NULL;
    return (char **)&environment[count - 2];
}
