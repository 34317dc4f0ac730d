#include "object/mapped_pages.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/file.h"

#define BUDGET (24 * MIB)
enum { FAULTS_BETWEEN_LOOKS = 4 };

/* Shared by all objects, since what it bounds is the memory of the process. */
static struct {
    pthread_mutex_t lock;
    VEC(struct bytes) mappings;
    size_t total_size;
    long faults;     /* at the last look */
    size_t baseline; /* what stayed resident at the last trim, and so is not ours */
} all = {PTHREAD_MUTEX_INITIALIZER};

struct bytes mapped_pages_map(int fd, size_t size)
{
    struct bytes mapping = {mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0), size};
    if (mapping.data == MAP_FAILED)
        return (struct bytes){0};
    pthread_mutex_lock(&all.lock);
    vec_push(&all.mappings, mapping);
    all.total_size += size;
    pthread_mutex_unlock(&all.lock);
    return mapping;
}

void mapped_pages_unmap(struct bytes mapping)
{
    pthread_mutex_lock(&all.lock);
    for (size_t i = 0; i < all.mappings.count; i++)
        if (all.mappings.items[i].data == mapping.data)
            vec_swap_remove(&all.mappings, i);
    all.total_size -= mapping.size;
    pthread_mutex_unlock(&all.lock);
    munmap((void *)mapping.data, mapping.size);
}

/* The resident bytes that are backed by files or shared memory. */
static size_t resident_size(void)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    if (!file_read(&text, "/proc/self/statm"))
        return 0;
    char *next = (char *)buffer_text(&text);
    size_t pages = 0;
    for (int field = 0; field < 3; field++)
        pages = strtoull(next, &next, 10);
    return pages * (size_t)getpagesize();
}

static bool is_over_budget(void)
{
    struct rusage usage;
    if (all.total_size <= BUDGET || getrusage(RUSAGE_SELF, &usage) != 0 ||
        usage.ru_minflt + usage.ru_majflt < all.faults + FAULTS_BETWEEN_LOOKS)
        return false;
    all.faults = usage.ru_minflt + usage.ru_majflt;
    return resident_size() > all.baseline + BUDGET;
}

void mapped_pages_trim(void)
{
    pthread_mutex_lock(&all.lock);
    if (is_over_budget()) {
        vec_for(mapping, &all.mappings)
            madvise((void *)mapping->data, mapping->size, MADV_DONTNEED);
        all.baseline = resident_size();
    }
    pthread_mutex_unlock(&all.lock);
}

void mapped_pages_release(struct bytes part)
{
    size_t lead = (uintptr_t)part.data % (size_t)getpagesize();
    pthread_mutex_lock(&all.lock);
    vec_for(mapping, &all.mappings)
        if ((uintptr_t)part.data - (uintptr_t)mapping->data < mapping->size)
            madvise((void *)(part.data - lead), part.size + lead, MADV_DONTNEED);
    pthread_mutex_unlock(&all.lock);
}
