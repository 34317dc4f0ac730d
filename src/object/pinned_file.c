#include "object/pinned_file.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "object/mapped_pages.h"
#include "os/file.h"
#include "os/time.h"

#define LARGEST_COPY (512 * KIB)
/* Holds the ELF header at one end of a file, and the last section headers at the other. */
#define EDGE_SIZE ((size_t)256)

/* A page that its file no longer reaches becomes one of zeros. */
static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved = errno;
    size_t page_size = (size_t)getpagesize();
    char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % page_size;
    if (info->si_code != BUS_ADRERR ||
        mmap(page, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved;
}

void pinned_file_guard_thread(void)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, NULL);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

/* Package managers replace files by renaming, never in place. */
static bool is_in_system_folder(const char *path)
{
    static const char *const prefixes[] = {"/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib", "/bin/", "/sbin/"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static uint64_t fingerprint_of(const struct pinned_file *file)
{
    size_t edge = MIN(EDGE_SIZE, file->bytes.size);
    uint64_t hash = XXH3_64bits(file->signature.data, file->signature.size);
    hash = XXH3_64bits_withSeed(file->bytes.data, edge, hash);
    return XXH3_64bits_withSeed(file->bytes.data + file->bytes.size - edge, edge, hash);
}

static struct error *copy_file(struct pinned_file *file, int fd, size_t size, const char *path)
{
    SCOPED_FREE uint8_t *data = xmalloc(size);
    long count = fd_read_at(fd, data, size, 0);
    if (count < 0)
        return error_from_errno(errno, "cannot read it");
    pinned_file_init_owning(file, (struct bytes){TAKE(data), (size_t)count}, path);
    return NULL;
}

struct error *pinned_file_init(struct pinned_file *file, int fd, const char *path)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_from_errno(errno, "cannot examine it");
    if (!S_ISREG(status.st_mode))
        return error_create("not a regular file");
    size_t size = (size_t)status.st_size;
    if (size == 0 || (size <= LARGEST_COPY && !is_in_system_folder(path)))
        return copy_file(file, fd, size, path);

    pinned_file_guard_thread();
    struct bytes mapping = mapped_pages_map(fd, size);
    if (!mapping.size)
        return error_from_errno(errno, "cannot map it");
    *file = (struct pinned_file){.bytes = mapping, .path = xstrdup(path), .is_mapped = true, .status = status};
    file->fingerprint = fingerprint_of(file);
    return NULL;
}

void pinned_file_init_owning(struct pinned_file *file, struct bytes bytes, const char *path)
{
    *file = (struct pinned_file){.bytes = bytes, .path = xstrdup(path)};
}

void pinned_file_deinit(struct pinned_file *file)
{
    if (file->is_mapped)
        mapped_pages_unmap(file->bytes);
    else
        free((void *)file->bytes.data);
    free(file->path);
    *file = (struct pinned_file){0};
}

void pinned_file_set_signature(struct pinned_file *file, struct bytes signature)
{
    file->signature = signature;
    file->fingerprint = fingerprint_of(file);
}

static bool was_written(const struct pinned_file *file)
{
    struct stat now;
    const struct stat *then = &file->status;
    return stat(file->path, &now) == 0 && now.st_dev == then->st_dev && now.st_ino == then->st_ino &&
           (now.st_size != then->st_size || timespec_to_time(now.st_mtim) != timespec_to_time(then->st_mtim));
}

bool pinned_file_is_intact(const struct pinned_file *file)
{
    return !file->is_mapped ||
           (fingerprint_of(file) == file->fingerprint && (file->signature.size || !was_written(file)));
}
