/* The hooks of --io. Only the target can tell what a descriptor stands for at the moment of a call, so it names each
 * one when it is opened or first used. The recorder keeps the names, and the agent only which of them are up to date.
 */
#pragma once

#include "agent/hook.h"
#include "wire/io.h"

/* A routine. Its operand is an index into IO_CALLS, or IO_CALL_BY_NUMBER. */
void probe_io(void);

/* io_names.c; what writes records does so about the call that is under way */

enum { DESCRIPTOR_UNNAMED, DESCRIPTOR_BEING_NAMED, DESCRIPTOR_NAMED };
/* In a seat's io_words. A guest is a child of vfork: it has its parent's memory and seat, but its own descriptors. */
enum { IO_WORD_HAS_GUEST };

/* Looks whether the caller is a guest. */
bool io_check_guest(struct wire_seat *seat);

static inline bool io_is_named(struct wire_seat *seat, int fd)
{
    return (unsigned)fd < IO_MAX_DESCRIPTORS && probe_session->descriptors[fd] == DESCRIPTOR_NAMED &&
           (likely(!seat->io_words[IO_WORD_HAS_GUEST]) || !io_check_guest(seat));
}

void io_name(struct wire_seat *seat, int fd, enum io_role role);
/* Names the subject of a connect by where it is to lead. The address may be bad. */
void io_name_by_address(struct wire_seat *seat, int fd, uint64_t address, uint32_t size);
void io_forget(int fd);
void io_forget_range(uint32_t first, uint32_t last);
/* The path may be bad. */
void io_tell_path(struct wire_seat *seat, int directory, uint64_t path);
void io_tell_message(struct wire_seat *seat, uint64_t bytes, uint64_t address, uint32_t size);
