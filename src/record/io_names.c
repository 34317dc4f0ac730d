#include "record/io_names.h"

#include <arpa/inet.h>
#include <inttypes.h>

static const char *internet_protocol(unsigned socket_type)
{
    return socket_type == SOCK_STREAM ? "tcp" : socket_type == SOCK_DGRAM ? "udp" : "ip";
}

static bool format_internet(struct buffer *out, unsigned socket_type, int family, struct cursor *cursor)
{
    static const uint8_t MAPPED_PREFIX[12] = {[10] = 0xff, 0xff};
    unsigned port = ntohs(cursor_u16(cursor));
    cursor_skip(cursor, family == AF_INET6 ? sizeof(uint32_t) : 0);
    struct bytes host = cursor_bytes(cursor, family == AF_INET6 ? sizeof(struct in6_addr) : sizeof(struct in_addr));
    if (cursor->failed)
        return false;
    if (family == AF_INET6 && memcmp(host.data, MAPPED_PREFIX, sizeof MAPPED_PREFIX) == 0) {
        family = AF_INET;
        host.data += sizeof MAPPED_PREFIX;
    }
    char text[INET6_ADDRSTRLEN] = "";
    inet_ntop(family, host.data, text, sizeof text);
    buffer_format(out, family == AF_INET6 ? "%s:[%s]:%u" : "%s:%s:%u", internet_protocol(socket_type), text, port);
    return true;
}

/* An abstract name starts with a NUL, and may hold more. */
static bool format_unix(struct buffer *out, struct bytes path)
{
    if (!path.size)
        return false;
    buffer_append_text(out, "unix:");
    for (size_t i = 0; i < path.size && (path.data[i] || !path.data[0]); i++)
        buffer_append_byte(out, path.data[i] ? path.data[i] : '@');
    return true;
}

bool io_name_format_address(struct buffer *out, unsigned socket_type, struct bytes address)
{
    struct cursor cursor = cursor_over(address);
    int family = cursor_u16(&cursor);
    if (family == AF_INET || family == AF_INET6)
        return format_internet(out, socket_type, family, &cursor);
    if (family == AF_NETLINK)
        buffer_append_text(out, "socket:netlink");
    return family == AF_NETLINK || (family == AF_UNIX && format_unix(out, cursor_bytes(&cursor, cursor_left(&cursor))));
}

static void format_socket(struct buffer *out, const struct io_name *name, struct bytes address)
{
    struct cursor cursor = cursor_over(address);
    int family = cursor_u16(&cursor);
    if (!io_name_format_address(out, name->socket_type, address))
        buffer_format(out, "%s:[%" PRIu64 "]", family == AF_UNIX ? "unix" : "socket", name->inode);
    else if (name->form == IO_NAME_LOCAL && family != AF_NETLINK)
        buffer_append_text(out, " (local)");
}

/* A file keeps its name when it is unlinked. */
static struct bytes without_deletion_mark(struct bytes link)
{
    static const char MARK[] = " (deleted)";
    size_t size = strlen(MARK);
    if (link.size > size && memcmp(link.data + link.size - size, MARK, size) == 0)
        link.size -= size;
    return link;
}

void io_name_format(struct buffer *out, const struct io_name *name, struct bytes text)
{
    if (name->form == IO_NAME_LINK)
        buffer_append(out, text.data, without_deletion_mark(text).size);
    else if (name->form == IO_NAME_PEER || name->form == IO_NAME_LOCAL)
        format_socket(out, name, text);
    else if (name->form == IO_NAME_CLOSED)
        buffer_append_text(out, "[bad descriptor]");
    else
        buffer_format(out, "[descriptor %d]", name->descriptor);
}

void io_name_join(struct buffer *out, struct bytes path)
{
    while (path.size > 2 && memcmp(path.data, "./", 2) == 0 && path.data[2] != '/')
        path = (struct bytes){path.data + 2, path.size - 2};
    if (path.size && path.data[0] == '/')
        out->size = 0;
    else if (out->size && out->data[out->size - 1] != '/')
        buffer_append_byte(out, '/');
    buffer_append(out, path.data, path.size);
}
