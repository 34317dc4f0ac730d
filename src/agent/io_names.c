/* Finds out what descriptors stand for. A call on one that has been named needs none of this, unless it has an
 * address of its own. */
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/socket.h>

#include "agent/agent.h"
#include "agent/io.h"

/* The program's stack may be small, so longer texts get memory of their own. */
enum { SHORT_TEXT = 240 };

struct name_record {
    struct io_name head;
    char text[SHORT_TEXT];
};

bool io_check_guest(struct wire_seat *seat)
{
    seat->io_words[IO_WORD_HAS_GUEST] = !agent_is_retired && kernel_pid() != probe_session->pid;
    return seat->io_words[IO_WORD_HAS_GUEST];
}

void io_forget(int fd)
{
    if ((unsigned)fd < IO_MAX_DESCRIPTORS && probe_session->descriptors[fd] != DESCRIPTOR_UNNAMED)
        probe_session->descriptors[fd] = DESCRIPTOR_UNNAMED;
}

void io_forget_range(uint32_t first, uint32_t last)
{
    for (uint32_t fd = first; fd <= last && fd < probe_session->descriptor_limit; fd++)
        io_forget((int)fd);
}

/* Whether the name that the caller is about to find is the one to be remembered. */
static bool claim(struct wire_seat *seat, int fd)
{
    struct probe_session *session = probe_session;
    if ((unsigned)fd >= IO_MAX_DESCRIPTORS || io_check_guest(seat))
        return false;
    uint32_t limit = session->descriptor_limit;
    while (limit <= (uint32_t)fd && !atomic_compare_exchange_weak(&session->descriptor_limit, &limit, (uint32_t)fd + 1))
        continue;
    uint8_t unnamed = DESCRIPTOR_UNNAMED;
    return atomic_compare_exchange_strong(&session->descriptors[fd], &unnamed, DESCRIPTOR_BEING_NAMED);
}

/* If the descriptor was replaced meanwhile, this name may have overwritten a newer one in the recorder. */
static void publish(struct wire_seat *seat, const struct io_name *name, size_t text_size)
{
    hook_write(seat, IO_NAME, name, sizeof *name + text_size, NULL);
    uint8_t claimed = DESCRIPTOR_BEING_NAMED;
    if (name->is_lasting &&
        !atomic_compare_exchange_strong(&probe_session->descriptors[name->descriptor], &claimed, DESCRIPTOR_NAMED))
        io_forget(name->descriptor);
}

/* /proc/self has no descriptors once the first thread has ended. */
static long read_link(int fd, char *text, size_t size)
{
    char path[32] = "/proc/thread-self/fd/";
    size_t end = sizeof "/proc/thread-self/fd/";
    for (int rest = fd; rest >= 10; rest /= 10)
        end++;
    do
        path[--end] = (char)('0' + fd % 10);
    while (fd /= 10);
    return SYSCALL(readlink, (long)path, (long)text, (long)size);
}

static void publish_long_link(struct wire_seat *seat, const struct name_record *cut)
{
    struct io_name *name = kernel_allocate(sizeof *name + PATH_MAX);
    long size = name ? read_link(cut->head.descriptor, (char *)(name + 1), PATH_MAX) : -1;
    if (size > 0) {
        *name = cut->head;
        publish(seat, name, (size_t)size);
    } else {
        publish(seat, &cut->head, sizeof cut->text);
    }
    kernel_unmap(name, sizeof *name + PATH_MAX);
}

/* Returns false for what is no socket. */
static bool learn_socket(struct io_name *name)
{
    int type = 0;
    socklen_t size = sizeof type;
    if (SYSCALL(getsockopt, name->descriptor, SOL_SOCKET, SO_TYPE, (long)&type, (long)&size) != 0)
        return false;
    name->socket_type = (uint8_t)type;
    return true;
}

/* Returns the size of the address. The client of a Unix socket seldom has a name. */
static size_t learn_address(struct name_record *record)
{
    socklen_t size = IO_MAX_ADDRESS;
    record->head.form = IO_NAME_PEER;
    if (SYSCALL(getpeername, record->head.descriptor, (long)record->text, (long)&size) == 0 &&
        size > sizeof(sa_family_t))
        return MIN(size, IO_MAX_ADDRESS);
    size = IO_MAX_ADDRESS;
    record->head.form = IO_NAME_LOCAL;
    bool is_known = SYSCALL(getsockname, record->head.descriptor, (long)record->text, (long)&size) == 0;
    return is_known ? MIN(size, IO_MAX_ADDRESS) : 0;
}

/* 0 unless the link is of the form "socket:[123]". */
static uint64_t socket_inode(const char *link, long size)
{
    uint64_t inode = 0;
    for (long i = sizeof "socket:[" - 1; i < size - 1 && link[0] == 's'; i++)
        inode = 10 * inode + (uint64_t)(link[i] - '0');
    return inode;
}

void io_name(struct wire_seat *seat, int fd, enum io_role role)
{
    struct name_record record;
    record.head = (struct io_name){fd, IO_NAME_UNKNOWN, (uint8_t)role};
    if (agent_is_retired) {
        publish(seat, &record.head, 0);
        return;
    }
    /* Programs close thousands of descriptors that they never had, and this is far cheaper than /proc. */
    if (role != IO_BYSTANDER && SYSCALL(fcntl, fd, F_GETFD) == -EBADF) {
        record.head.form = IO_NAME_CLOSED;
        publish(seat, &record.head, 0);
        return;
    }
    record.head.is_lasting = claim(seat, fd);
    long size = read_link(fd, record.text, sizeof record.text);
    record.head.inode = socket_inode(record.text, size);
    record.head.form = size > 0 ? IO_NAME_LINK : IO_NAME_UNKNOWN;
    if ((size <= 0 || record.head.inode) && learn_socket(&record.head))
        size = (long)learn_address(&record);
    if (size == sizeof record.text)
        publish_long_link(seat, &record);
    else
        publish(seat, &record.head, (size_t)MAX(size, 0));
}

static bool can_read(uint64_t address)
{
    return !agent_is_retired && kernel_can_read(address);
}

void io_name_by_address(struct wire_seat *seat, int fd, uint64_t address, uint32_t size)
{
    struct name_record record;
    record.head = (struct io_name){fd, IO_NAME_PEER, IO_SUBJECT};
    size = MIN(size, IO_MAX_ADDRESS);
    io_forget(fd);
    if (size <= sizeof(sa_family_t) || !can_read(address) || !can_read(address + size - 1) ||
        *(const sa_family_t *)address == AF_UNSPEC || !learn_socket(&record.head)) {
        io_name(seat, fd, IO_SUBJECT);
        return;
    }
    record.head.is_lasting = claim(seat, fd);
    arch_copy_bytes(record.text, (const void *)address, size);
    publish(seat, &record.head, size);
}

static void tell_directory(struct wire_seat *seat)
{
    char text[SHORT_TEXT];
    long size = SYSCALL(getcwd, (long)text, sizeof text);
    char *long_text = size == -ERANGE ? kernel_allocate(PATH_MAX) : NULL;
    if (long_text)
        size = SYSCALL(getcwd, (long)long_text, PATH_MAX);
    if (size > 0)
        hook_write(seat, IO_DIRECTORY, long_text ? long_text : text, (size_t)size - 1, NULL);
    kernel_unmap(long_text, PATH_MAX);
}

void io_tell_path(struct wire_seat *seat, int directory, uint64_t path)
{
    const char *text = (const char *)path;
    size_t length = 0;
    for (; length < PATH_MAX; length++) {
        if ((length == 0 || (path + length) % ARCH_PAGE_SIZE == 0) && !can_read(path + length))
            return;
        if (!text[length])
            break;
    }
    if (text[0] != '/' && directory == AT_FDCWD)
        tell_directory(seat);
    hook_write(seat, IO_PATH, text, length, NULL);
}

void io_tell_message(struct wire_seat *seat, uint64_t bytes, uint64_t address, uint32_t size)
{
    struct {
        struct io_message head;
        char address[IO_MAX_ADDRESS];
    } record;
    size = MIN(size, IO_MAX_ADDRESS);
    if (!address || size <= sizeof(sa_family_t))
        return;
    /* The kernel tells the size of the whole address, even if the program's buffer has room for less. */
    if (address % ARCH_PAGE_SIZE + size > ARCH_PAGE_SIZE && !can_read(address + size - 1))
        return;
    record.head.bytes = bytes;
    arch_copy_bytes(record.address, (const void *)address, size);
    hook_write(seat, IO_MESSAGE, &record, sizeof record.head + size, NULL);
}
