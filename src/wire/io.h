/* What the I/O hooks tell their collector, and the calls that they know. docs/io.md has the whole picture.
 *
 * A call is an IO_BEGIN, any number of records about it, and an IO_END. Those of a signal handler nest within. */
#pragma once

#include <stdbool.h>
#include <sys/syscall.h>

#include "wire/events.h"

enum io_record_kind {
    IO_BEGIN = HOOK_EVENTS_OF_IO, /* struct io_begin, with the stack */
    IO_END,                       /* struct io_end */
    IO_NAME,                      /* struct io_name, then what its form says */
    IO_DIRECTORY,                 /* the working directory, for the IO_PATH that follows */
    IO_PATH,                      /* as the program gave it */
    IO_MESSAGE,                   /* struct io_message, then a socket address */
};

/* The recorder remembers the names of descriptors below this. Others are named at every call. */
enum { IO_MAX_DESCRIPTORS = 1 << 20, IO_MAX_ADDRESS = 112 };

/* A transfer has both. */
enum io_role { IO_SUBJECT, IO_SOURCE, IO_ROLES, IO_BYSTANDER = IO_ROLES };
enum { IO_NO_SUBJECT = INT32_MIN };

struct io_begin {
    uint16_t call; /* an index into IO_CALLS */
    uint16_t level;
    int32_t descriptors[IO_ROLES];
    uint32_t request; /* in bytes; 0 if it is not known yet */
};

/* Beyond errno's values. */
enum { IO_ERROR_UNKNOWN = 4096, IO_ERROR_LEFT };

struct io_end {
    uint64_t duration; /* in stamps */
    uint64_t bytes;
    uint64_t request; /* if it was not known at the start */
    uint32_t level;
    uint32_t error;
};

enum io_name_form {
    IO_NAME_CLOSED,  /* there is no such descriptor */
    IO_NAME_UNKNOWN, /* there is no /proc */
    IO_NAME_LINK,    /* what /proc says */
    IO_NAME_PEER,    /* a socket address */
    IO_NAME_LOCAL,   /* likewise */
};

struct io_name {
    int32_t descriptor;
    uint8_t form;
    uint8_t role;       /* in the call that is under way */
    uint8_t is_lasting; /* it holds for later calls of all threads too */
    uint8_t socket_type;
    uint64_t inode; /* of a socket */
};

/* A part of the call's bytes that has an address of its own. */
struct io_message {
    uint64_t bytes;
};

enum io_class { IO_NOT_HOOKED, IO_READS, IO_WRITES, IO_SYNCS, IO_MANAGES };

/* What a call's arguments and result mean. Unless said, the first argument is its descriptor. */
enum io_form {
    IO_PLAIN,
    IO_BUFFER,           /* the third is a size */
    IO_ADDRESSED_BUFFER, /* and the fifth an address */
    IO_VECTOR,
    IO_HEADER,
    IO_HEADERS,
    IO_SENDFILE,
    IO_SPLICE,
    IO_TEE,
    IO_OPEN,
    IO_OPEN_AT,
    IO_CLOSE, /* or whatever else outdates the descriptor's name */
    IO_CLOSE_RANGE,
    IO_DUPLICATE,
    IO_FCNTL,
    IO_PIPE,
    IO_SOCKET_PAIR,
    IO_CONNECT,
    IO_ACCEPT,
    IO_NO_DESCRIPTOR,
};

struct io_call {
    char name[16];
    uint8_t class;
    uint8_t form;
};

/* Calls are known by the kernel's numbers. These have none. */
enum { IO_CALL_SEND = SYS_openat2 + 1, IO_CALL_RECV, IO_CALL_COUNT, IO_CALL_BY_NUMBER = IO_CALL_COUNT };

extern const struct io_call IO_CALLS[IO_CALL_COUNT];

static inline bool io_is_transfer(const struct io_call *call)
{
    return call->form == IO_SENDFILE || call->form == IO_SPLICE || call->form == IO_TEE;
}
