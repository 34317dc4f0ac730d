#include "inject/agent_hub.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/file.h"
#include "os/thread.h"

/* The kernel wants each robust futex at one distance from its list entry. The entry gets a private page in front of
 * the shared one, out of the target's reach. */
struct lifeline {
    struct robust_list entry;
    _Alignas(ARCH_PAGE_SIZE) wire_lifeline word;
};

struct agent_hub {
    int memory_fd;
    int event_fd;
    char *path;
    struct wire_hub *shared;
    struct lifeline *own_lifeline;

    pthread_t keeper;
    pid_t keeper_tid; /* 0 if it has not started */
    sem_t has_started;
    _Atomic bool must_stop;
    struct robust_list_head lifelines;
};

static void wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

/* Owns the lifelines, and turns the bell into something that poll can wait for. */
static void *keep(void *argument)
{
    struct agent_hub *hub = argument;
    thread_ask_for_quick_wakeups();
    syscall(SYS_set_robust_list, &hub->lifelines, sizeof hub->lifelines);
    hub->keeper_tid = gettid();
    uint32_t rings = hub->shared->bell;
    sem_post(&hub->has_started);
    while (!hub->must_stop) {
        /* The time limit is for a target that tampers with the bell. */
        syscall(SYS_futex, &hub->shared->bell, FUTEX_WAIT, rings, &(struct timespec){.tv_sec = 1});
        rings = hub->shared->bell;
        eventfd_write(hub->event_fd, 1);
    }
    return NULL;
}

static struct error *open_hub(struct agent_hub *hub)
{
    hub->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    hub->memory_fd = memfd_create("sonde-hub", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (hub->event_fd < 0 || hub->memory_fd < 0 || ftruncate(hub->memory_fd, sizeof *hub->shared) != 0 ||
        fcntl(hub->memory_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return error_from_errno(errno, "cannot create shared memory");
    void *memory = mmap(NULL, sizeof *hub->shared, PROT_READ | PROT_WRITE, MAP_SHARED, hub->memory_fd, 0);
    if (memory == MAP_FAILED)
        return error_from_errno(errno, "cannot map shared memory");
    hub->shared = memory;
    hub->shared->magic = WIRE_MAGIC;
    hub->path = xformat("/proc/%d/fd/%d", getpid(), hub->memory_fd);

    if (!thread_start(&hub->keeper, keep, hub))
        return error_create("cannot start a thread");
    while (sem_wait(&hub->has_started) != 0)
        continue;
    hub->own_lifeline = agent_hub_hold(hub, hub->memory_fd);
    return hub->own_lifeline ? NULL : error_from_errno(errno, "cannot map shared memory");
}

struct error *agent_hub_create(struct agent_hub **hub)
{
    struct agent_hub *self = xcalloc(1, sizeof *self);
    self->lifelines = (struct robust_list_head){{&self->lifelines.list}, offsetof(struct lifeline, word)};
    sem_init(&self->has_started, 0, 0);
    struct error *err = open_hub(self);
    if (err)
        agent_hub_destroy(self);
    else
        *hub = self;
    return err;
}

void agent_hub_destroy(struct agent_hub *hub)
{
    agent_hub_cut(hub, hub->own_lifeline);
    if (hub->keeper_tid) {
        hub->must_stop = true;
        hub->shared->bell++;
        wake(&hub->shared->bell);
        pthread_join(hub->keeper, NULL);
    }
    if (hub->shared)
        munmap(hub->shared, sizeof *hub->shared);
    sem_destroy(&hub->has_started);
    fd_close(&hub->memory_fd);
    fd_close(&hub->event_fd);
    free(hub->path);
    free(hub);
}

void agent_hub_want_probes(struct agent_hub *hub, bool wants)
{
    hub->shared->wants_probes = wants;
}

const char *agent_hub_path(const struct agent_hub *hub)
{
    return hub->path;
}

int agent_hub_fd(const struct agent_hub *hub)
{
    return hub->event_fd;
}

size_t agent_hub_collect(struct agent_hub *hub, struct hub_call calls[WIRE_BOXES])
{
    eventfd_t ignored;
    eventfd_read(hub->event_fd, &ignored);
    hub->shared->is_unresponsive = false;
    size_t count = 0;
    for (uint32_t box = 0; box < WIRE_BOXES; box++) {
        uint32_t state = hub->shared->boxes[box].state;
        if (state % BOX_PHASES != BOX_POSTED)
            continue;
        struct hub_call *call = &calls[count++];
        *call = (struct hub_call){hub->shared->boxes[box].call, box, state};
        call->call.name[sizeof call->call.name - 1] = '\0';
    }
    return count;
}

bool agent_hub_was_unresponsive(const struct agent_hub *hub)
{
    return hub->shared->was_unresponsive;
}

void agent_hub_answer(struct agent_hub *hub, const struct hub_call *call)
{
    _Atomic uint32_t *state = &hub->shared->boxes[call->box].state;
    *state = call->state - BOX_POSTED + BOX_PHASES;
    wake(state);
}

struct lifeline *agent_hub_hold(struct agent_hub *hub, int fd)
{
    struct lifeline *lifeline =
        mmap(NULL, sizeof *lifeline, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (lifeline == MAP_FAILED)
        return NULL;
    if (mmap((void *)&lifeline->word, ARCH_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) ==
        MAP_FAILED) {
        munmap(lifeline, sizeof *lifeline);
        return NULL;
    }
    /* The kernel may walk the list at any moment, should the process be killed. */
    lifeline->entry.next = hub->lifelines.list.next;
    __atomic_store_n(&hub->lifelines.list.next, &lifeline->entry, __ATOMIC_RELEASE);
    lifeline->word = (uint32_t)hub->keeper_tid;
    return lifeline;
}

void agent_hub_cut(struct agent_hub *hub, struct lifeline *lifeline)
{
    if (!lifeline)
        return;
    lifeline->word = 0;
    struct robust_list *before = &hub->lifelines.list;
    while (before->next != &lifeline->entry)
        before = before->next;
    before->next = lifeline->entry.next;
    munmap(lifeline, sizeof *lifeline);
}
