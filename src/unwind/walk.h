/* Walks a stack from a set of registers. It allocates nothing, takes no lock, and reads only what it is handed. */
#pragma once

#include "arch/registers.h"
#include "unwind/module.h"

/* An executable mapping of the process that is being unwound. */
struct code_region {
    uint64_t start;
    uint64_t end;
    uint64_t bias;                /* run-time address minus link address */
    struct unwind_module *module; /* NULL for generated code, or when the file is not to be had */
};

struct rule_cache;

/* The caller gives the cache rule_cache_size(entries) zeroed bytes; `entries` is a power of two. One cache may serve
 * many processes, but only one thread. */
size_t rule_cache_size(size_t entries);
struct rule_cache *rule_cache_init(void *memory, size_t entries);

enum { FRAME_SLACK_ANY = UINT16_MAX };

/* How far a frame pointer lies above the stack pointer. */
struct frame_distance {
    uint32_t least;
    uint16_t slack; /* how much more it may be: some after a realignment, FRAME_SLACK_ANY after alloca */
};

struct unwinder {
    struct rule_cache *cache;
    void *context;
    /* Returns false if nothing executable is mapped at `address`. */
    bool (*find_code)(void *context, struct run_address address, struct code_region *region);
    /* Optional. For a frame that is addressed by a frame pointer whose value is unknown: its distance at `address`,
     * worked out from the code of the function that starts at `start`. */
    struct frame_distance (*frame_pointer_offset)(const struct unwind_module *module, struct link_address start,
                                                  struct link_address address);
    /* Optional. Copies up to `size` bytes that no module holds, and returns how many: generated code, or the word that
     * a PLT stub jumps through. An ordinary step does not call it. */
    size_t (*read_code)(void *context, struct run_address address, uint8_t *code, size_t size);
};

/* A piece of the stack's memory. */
struct stack_window {
    uint64_t start;
    struct bytes bytes;
    /* It was not read at the same instant as the registers, so each return address in it must prove itself against
     * the code of its caller and its callee. */
    bool stale;
};

/* How far a walk has come. It holds no pointers, so a copy can be tried against another window. */
struct walk {
    struct registers registers; /* of the last frame that was reported */
    bool in_call;               /* that frame's pc is a return address */
    bool started;               /* the innermost frame has been reported */
    uint64_t wanted;            /* after WALK_NEEDS_MEMORY, the lowest address that the next step reads */
    uint32_t doubtful;          /* a bit for each register that a callee may have changed and saved out of sight */
    uint32_t descents;          /* steps that did not lead up the stack; a limit on them ends any cycle */
};

enum walk_end {
    WALK_COMPLETE,     /* the last frame is the start of the process or the thread */
    WALK_NEEDS_MEMORY, /* the walk can go on in a window that starts at `wanted`; a larger one, if this one does */
    WALK_FULL,         /* `frames` is full; the walk can go on */
    WALK_STUCK,        /* no rule leads further, or what it leads to is not a caller */
};

struct frame_list {
    struct run_address *addresses; /* innermost first; callers are given by their call sites */
    size_t count;
    size_t capacity;
    uint64_t *stack_pointers; /* optional: that of each frame */
};

/* `registers` needs the pc and the stack pointer; any others may be unknown. */
void walk_init(struct walk *walk, const struct registers *registers);
/* Appends frames until the stack, the window or the list ends. It never reports a frame that it merely guessed. */
enum walk_end walk_frames(const struct unwinder *unwinder, struct walk *walk, const struct stack_window *window,
                          struct frame_list *frames);
