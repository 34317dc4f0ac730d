/* Stores I/O calls that have ended as events, and the names of their files as strings. */
#pragma once

#include "record/recording.h"
#include "wire/io.h"

struct io_file {
    uint32_t name; /* a string of the experiment; 0 if there is no file */
    uint32_t socket_type;
};

/* Bytes that went to or came from another peer than the call's. */
struct io_share {
    uint32_t file;
    uint64_t bytes;
};

struct io_open_call {
    uint32_t thread; /* a row */
    struct io_begin begin;
    uint64_t time;
    uint32_t stack;
    struct io_file files[IO_ROLES];
    uint32_t path;        /* that is being opened */
    bool has_peer;        /* of its first message */
    size_t shares_before; /* those of the calls around it */
};

typedef VEC(struct io_share) io_share_list;

struct io_store {
    struct recording *recording;
    struct id_map files; /* the names that are in use */
    uint32_t frames[IO_CALL_COUNT];
    bool is_paused;
    uint64_t last_switch; /* between paused and not */
};

/* Declares the metrics. */
void io_store_init(struct io_store *self, struct recording *recording);
void io_store_deinit(struct io_store *self);
void io_store_set_paused(struct io_store *self, bool paused, uint64_t now);
/* The string that stands for a file. */
uint32_t io_store_file(struct io_store *self, struct bytes name);
/* What lies in a pause is left out. `shares` are those of the call's thread. */
void io_store_call(struct io_store *self, const struct io_open_call *call, const io_share_list *shares,
                   const struct io_end *end, uint64_t duration);
