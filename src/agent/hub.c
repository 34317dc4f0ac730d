#include "agent/hub.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "agent/kernel.h"
#include "wire/text.h"

#define WAIT_SLICE (20 * MILLISECOND)
/* Waits are counted and not timed, so that a job which is stopped as a whole does not run out of patience. */
enum { MAX_WAITS = 150, MAX_NAPS = 10000 };

static struct wire_hub *hub;

bool hub_connect(const char *path)
{
    /* If the recorder has just died, the path may lead to anything. */
    long fd = SYSCALL(openat, AT_FDCWD, (long)path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    uint64_t magic = 0;
    SYSCALL(pread64, fd, (long)&magic, sizeof magic, offsetof(struct wire_hub, magic));
    if (magic == WIRE_MAGIC) {
        /* It takes the place of a dead recorder's, which other threads may be looking at. */
        long address =
            SYSCALL(mmap, (long)hub, sizeof *hub, PROT_READ | PROT_WRITE, MAP_SHARED | (hub ? MAP_FIXED : 0), fd);
        hub = syscall_failed(address) ? hub : (struct wire_hub *)address;
    }
    SYSCALL(close, fd);
    return hub;
}

void hub_disconnect(void)
{
    struct wire_hub *old = hub;
    hub = NULL;
    kernel_unmap(old, sizeof *old);
}

bool hub_wants_probes(void)
{
    return hub_is_live() && hub->wants_probes;
}

const wire_lifeline *hub_lifeline(void)
{
    return hub ? &hub->lifeline : NULL;
}

bool hub_is_live(void)
{
    return hub && lifeline_holds(&hub->lifeline);
}

static bool is_worth_waiting(void)
{
    return hub_is_live() && !hub->is_unresponsive;
}

static struct wire_box *claim_box(uint32_t *state)
{
    for (int round = 0; round < MAX_NAPS && is_worth_waiting(); round++) {
        for (struct wire_box *box = hub->boxes; box < hub->boxes + COUNT_OF(hub->boxes); box++) {
            *state = box->state;
            if (*state % BOX_PHASES == BOX_FREE &&
                atomic_compare_exchange_strong(&box->state, state, *state + BOX_CLAIMED))
                return box;
        }
        kernel_nap();
    }
    return NULL;
}

void hub_call(enum call_kind kind, int argument, const char *name)
{
    uint32_t state;
    struct wire_box *box = claim_box(&state);
    if (!box)
        return;
    box->call = (struct wire_call){kind, kernel_pid(), argument};
    text_copy(box->call.name, sizeof box->call.name, name ? name : "");
    box->state = state += BOX_POSTED;
    hub->bell++;
    SYSCALL(futex, (long)&hub->bell, FUTEX_WAKE, 1);

    for (int waits = 0; box->state == state && is_worth_waiting();) {
        waits += kernel_wait(&box->state, state, WAIT_SLICE) == -ETIMEDOUT;
        if (waits == MAX_WAITS)
            hub->was_unresponsive = hub->is_unresponsive = true;
    }
}
