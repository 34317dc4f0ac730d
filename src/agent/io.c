/* Follows the C library's I/O calls from entry to return. What their arguments point to is read only after the kernel
 * has accepted it, or with a check, so a bad pointer still ends in EFAULT. */
#include "agent/io.h"

#include <fcntl.h>
#include <sys/socket.h>

/* The values of a pending call: its first arguments, and then these. */
enum { KEPT_ARGUMENTS = 5, VALUE_SIXTH = KEPT_ARGUMENTS, VALUE_SITE, VALUE_START };
/* VALUE_SITE has the call's number above the address of its prelude. */
enum { SITE_BITS = 48 };

/* A wrapper's frame is smaller than this, and what the kernel pushes for a signal handler is larger. */
enum { MAX_WRAPPER_FRAME = 512 };

/* Each C library has an errno of its own, and so has the loader. */
static uint32_t read_errno(uint64_t prelude)
{
    for (size_t i = 0; i < MAX_REGIONS; i++) {
        const struct region_header *region = (const struct region_header *)agent_probes.regions[i];
        if (!region || prelude - (uint64_t)region >= region->size)
            continue;
        int error = region->errno_location ? *((int *(*)(void))region->errno_location)() : 0;
        return error > 0 && error < IO_ERROR_UNKNOWN ? (uint32_t)error : IO_ERROR_UNKNOWN;
    }
    return IO_ERROR_UNKNOWN;
}

static uint64_t vector_size(const struct iovec *vector, size_t count)
{
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += vector[i].iov_len;
    return size;
}

static void add_message(struct wire_seat *seat, const struct msghdr *header, uint64_t bytes, struct io_end *end)
{
    end->bytes += bytes;
    end->request += vector_size(header->msg_iov, header->msg_iovlen);
    io_tell_message(seat, bytes, (uint64_t)header->msg_name, header->msg_namelen);
}

static void count_bytes(struct wire_seat *seat, const struct io_call *call, const uint64_t *arguments, uint32_t result,
                        struct io_end *end)
{
    if (call->form == IO_HEADER) {
        add_message(seat, (const struct msghdr *)arguments[1], result, end);
    } else if (call->form == IO_HEADERS) {
        const struct mmsghdr *headers = (const struct mmsghdr *)arguments[1];
        for (uint32_t i = 0; i < result; i++)
            add_message(seat, &headers[i].msg_hdr, headers[i].msg_len, end);
    } else {
        end->bytes = result;
    }
    if (call->form == IO_VECTOR)
        end->request = vector_size((const struct iovec *)arguments[1], (uint32_t)arguments[2]);
    if (call->form == IO_ADDRESSED_BUFFER && arguments[4]) {
        uint64_t size = arguments[VALUE_SIXTH];
        io_tell_message(seat, result, arguments[4],
                        call->class == IO_WRITES || !size ? (uint32_t)size : *(const socklen_t *)size);
    }
}

static void name_anew(struct wire_seat *seat, int fd, enum io_role role)
{
    io_forget(fd);
    io_name(seat, fd, role);
}

static void note_new_descriptors(struct wire_seat *seat, const struct io_call *call, const uint64_t *arguments,
                                 int result)
{
    bool duplicates =
        call->form == IO_DUPLICATE ||
        (call->form == IO_FCNTL && ((int)arguments[1] == F_DUPFD || (int)arguments[1] == F_DUPFD_CLOEXEC));
    if (duplicates) {
        io_check_guest(seat);
        io_forget(result);
    } else if (call->form == IO_OPEN || call->form == IO_OPEN_AT) {
        name_anew(seat, result, IO_SUBJECT);
    } else if (call->form == IO_ACCEPT) {
        /* Once a connection has been reset, the kernel no longer tells its peer. */
        name_anew(seat, result, IO_BYSTANDER);
    } else if (call->form == IO_PIPE || call->form == IO_SOCKET_PAIR) {
        const int *pair = (const int *)arguments[call->form == IO_PIPE ? 0 : 3];
        name_anew(seat, pair[0], IO_SUBJECT);
        io_forget(pair[1]);
    }
}

/* This is done both before and after the call, since another thread may get the number in between. */
static void forget_closed(const struct io_call *call, const uint64_t *arguments)
{
    if (call->form == IO_CLOSE)
        io_forget((int)arguments[0]);
    else if (call->form == IO_CLOSE_RANGE)
        io_forget_range((uint32_t)arguments[0], (uint32_t)arguments[1]);
}

static void on_return(struct wire_seat *seat, const struct pending_call *pending, uint64_t result, bool was_left)
{
    const uint64_t *values = pending->values;
    struct io_end end = {desk_stamp() - values[VALUE_START], .level = (uint32_t)(pending - seat->pending)};
    uint64_t number = values[VALUE_SITE] >> SITE_BITS;
    const struct io_call *call = &IO_CALLS[MIN(number, IO_CALL_COUNT - 1)];
    if (unlikely(was_left))
        end.error = IO_ERROR_LEFT;
    else if ((int)result == -1 && number != SYS_sync)
        end.error = read_errno(values[VALUE_SITE] ^ number << SITE_BITS);
    else if (call->class == IO_READS || call->class == IO_WRITES)
        count_bytes(seat, call, values, (uint32_t)result, &end);
    else
        note_new_descriptors(seat, call, values, (int)result);
    if (!was_left)
        forget_closed(call, values);
    if (call->form == IO_CONNECT && end.error && end.error != EINPROGRESS && end.error != EALREADY)
        io_forget((int)values[0]);
    hook_write(seat, IO_END, &end, sizeof end, NULL);
}

/* As when send calls sendto. */
static bool is_wrapped(const struct wire_seat *seat, const struct probe_registers *registers)
{
    if (likely(!seat->pending_count))
        return false;
    const struct pending_call *outer = &seat->pending[(seat->pending_count - 1) % MAX_PENDING_CALLS];
    uint64_t distance = outer->place.slot - hook_place(registers).slot;
    return outer->on_return == on_return && distance < MAX_WRAPPER_FRAME &&
           (distance || is_in_stub(registers->frame.return_address));
}

static void describe(const struct io_call *call, const uint64_t *arguments, struct io_begin *begin)
{
    uint64_t request = 0;
    int subject = (int)arguments[0];
    int source = -1;
    if (call->form == IO_BUFFER || call->form == IO_ADDRESSED_BUFFER) {
        request = arguments[2];
    } else if (call->form == IO_SENDFILE) {
        source = (int)arguments[1];
        request = arguments[3];
    } else if (io_is_transfer(call)) {
        source = subject;
        subject = (int)arguments[call->form == IO_TEE ? 1 : 2];
        request = arguments[call->form == IO_TEE ? 2 : 4];
    } else if (call->form == IO_OPEN) {
        subject = AT_FDCWD;
    } else if (call->form == IO_PIPE || call->form == IO_SOCKET_PAIR || call->form == IO_CLOSE_RANGE ||
               call->form == IO_NO_DESCRIPTOR) {
        subject = IO_NO_SUBJECT;
    }
    begin->descriptors[IO_SUBJECT] = subject;
    begin->descriptors[IO_SOURCE] = source;
    begin->request = (uint32_t)MIN(request, UINT32_MAX);
}

static void begin_call(struct wire_seat *seat, const struct pending_call *pending, uint32_t number)
{
    const struct io_call *call = &IO_CALLS[number];
    const uint64_t *arguments = pending->values;
    struct io_begin begin = {(uint16_t)number, (uint16_t)(pending - seat->pending)};
    describe(call, arguments, &begin);
    int subject = begin.descriptors[IO_SUBJECT];
    bool opens = call->form == IO_OPEN || call->form == IO_OPEN_AT;
    /* Decided before the record is written, since the recorder goes by the names that it has by then. */
    bool names_subject = !io_is_named(seat, subject) && subject != (opens ? AT_FDCWD : IO_NO_SUBJECT);
    bool names_source = io_is_transfer(call) && !io_is_named(seat, begin.descriptors[IO_SOURCE]);
    hook_write(seat, IO_BEGIN, &begin, sizeof begin, &pending->place);

    if (call->form == IO_CONNECT)
        io_name_by_address(seat, subject, arguments[1], (uint32_t)arguments[2]);
    else if (names_subject)
        io_name(seat, subject, IO_SUBJECT);
    if (names_source)
        io_name(seat, begin.descriptors[IO_SOURCE], IO_SOURCE);
    if (opens)
        io_tell_path(seat, subject, arguments[call->form == IO_OPEN_AT]);
    forget_closed(call, arguments);
}

__attribute__((used)) static void on_entry(struct probe_registers *registers)
{
    bool is_by_number = registers->frame.operand == IO_CALL_BY_NUMBER;
    uint64_t number = is_by_number ? (uint32_t)registers->arguments[0] : registers->frame.operand;
    if (is_by_number && (number >= IO_CALL_SEND || !IO_CALLS[number].class)) {
        registers->frame.operand = probe_frame_body(&registers->frame);
        return;
    }
    uint32_t operand;
    struct wire_seat *seat = hook_begin(registers, &operand);
    struct pending_call *pending =
        seat && !is_wrapped(seat, registers) ? hook_await_return(seat, registers, on_return) : NULL;
    if (!pending)
        return;
    for (size_t i = 0; i < KEPT_ARGUMENTS; i++)
        pending->values[i] = registers->arguments[i + is_by_number];
    pending->values[VALUE_SIXTH] = is_by_number ? probe_seventh_argument(registers) : registers->arguments[5];
    pending->values[VALUE_SITE] = number << SITE_BITS | registers->frame.resume;
    begin_call(seat, pending, (uint32_t)number);
    pending->values[VALUE_START] = desk_stamp();
}
ARCH_DEFINE_ROUTINE(probe_io, on_entry);
